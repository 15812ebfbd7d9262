//! Tests through the public interface and the real program. One binary, since linking is slow.

mod advice;
mod agents;
mod calibration;
mod choice_sets;
mod deep;
mod doubts;
mod families;
mod foreign;
mod gate;
mod imitation;
mod inputs;
mod lags;
mod library;
mod policies;
mod program;
mod properties;
mod reading;
mod reference;
mod rivals;
mod simulation;
mod streaming;
mod support;
mod tables;
mod trust;
mod weights;
mod wide;
