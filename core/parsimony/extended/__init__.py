"""The extended model, in which a new transcript derives from an existing one."""
