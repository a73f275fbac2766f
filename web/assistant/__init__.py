"""The pages and API routes for autonomy, guidance, incidents, rules and tools."""
