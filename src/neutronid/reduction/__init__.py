"""From a run to its classified events and its recoil spectrum."""
