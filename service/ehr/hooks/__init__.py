"""CDS Hooks 2.0: discovery, calls, the fetching of what prefetch lacks, cards and feedback."""
