"""JSON Schema, from a document to rules."""
