"""The mux protocol of traa.sh, without I/O."""
