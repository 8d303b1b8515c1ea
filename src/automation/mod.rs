//! Open a stack, start a run, read its events and send it decisions.
