"""Binary containers that can hold any content."""
