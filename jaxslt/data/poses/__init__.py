"""Points of the body: their layouts, their estimation from video, features and augmentation."""
