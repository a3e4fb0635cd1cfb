"""What runs only inside a component: one module for each kind of plugin, and what they share."""
