"""The files and descriptions for integrating a core into a design of the user's own."""
