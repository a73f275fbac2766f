"""What every route shares: services, authentication, forms, rendering and errors."""
