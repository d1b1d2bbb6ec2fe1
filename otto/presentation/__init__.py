"""What the front ends share in showing Otto's work: reply assembly, wording, reports and exports."""
