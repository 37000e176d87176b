"""All contact with the machine: git, slots, processes and files."""
