"""Working with text: decoding, cleaning, masking, languages, and finding and encoding a customer's question."""
