"""Where version 0.1 kept `pointshift.formats`."""
