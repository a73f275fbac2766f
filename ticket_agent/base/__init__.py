"""Settings, errors and logs, and the formats that the product reads: text, tables and mail."""
