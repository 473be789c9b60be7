"""YAML to frozen, typed settings, with line numbers for errors."""
