"""What operators watch: logs and Prometheus metrics."""
