"""What an audit's scores mean beside baselines, and where the reduction went wrong."""
