"""What is known of a trained model beside its network: its card, and its traced structure."""
