"""Results where the user looks: `view`, `notify`, and a notice when a job ends."""
