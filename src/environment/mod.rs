//! Evaluates environments (Pulumi ESC).
