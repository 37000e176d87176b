"""Finds the change, walks the steps and assembles the report."""
