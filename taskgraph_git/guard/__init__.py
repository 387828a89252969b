"""What keeps a careless agent from doing harm with git, also where no sandbox confines it."""
