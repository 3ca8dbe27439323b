from grammarx.cli import main

main()
