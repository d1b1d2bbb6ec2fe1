"""Walking through a built thing: the plan, the walk and its report."""
