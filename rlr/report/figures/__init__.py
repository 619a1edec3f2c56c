"""The figures. Each is described at once, and drawn only when it is asked for."""
