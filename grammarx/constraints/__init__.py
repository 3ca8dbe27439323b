"""What users write. Each constraint lowers itself to the IR in `grammarx.engine.ir`."""
