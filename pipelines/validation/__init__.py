"""A version on another table's patients: measuring it, recalibrating it, and knowing its own."""
