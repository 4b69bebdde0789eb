"""From a file or a frame to one validated Dataset."""
