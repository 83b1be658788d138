"""Token files: encoding into them, their manifest, and reading them back."""
