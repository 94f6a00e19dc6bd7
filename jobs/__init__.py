"""What people and cron start."""
