//! Tests through the public interface and the real program. One binary, since linking is slow.

mod agents;
mod calibration;
mod families;
mod inputs;
mod program;
mod properties;
mod reading;
mod reference;
mod simulation;
mod support;
mod tables;
