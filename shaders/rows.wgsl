// How the likelihood kernels find rows and predictions. Constants: WIDTH, OUTPUTS, CENSORED.

// Four rows make a quad, stored as one vec4 per column: the values, then the label, then the count.
@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
const LABEL = WIDTH;
const COUNT = WIDTH + 1u;
const COLUMNS = WIDTH + 2u;

const CLASSES = OUTPUTS + 1u;
const PARAMETERS = WIDTH * OUTPUTS;

// What `predict` writes for each member and quad. See `Prediction` in compute/cpu/predict.rs.
const LOG_LIKELIHOOD = 0u;
const PROBABILITY = 1u;
const LOG_PROBABILITY = PROBABILITY + CLASSES;
const RESIDUAL = LOG_PROBABILITY + CLASSES;
const CURVATURE = RESIDUAL + OUTPUTS;
const SLOTS = CURVATURE + OUTPUTS;

// A censored score points into its tail once it is multiplied by this.
fn tail_sign(label: vec4f) -> vec4f {
    return select(ONE, -ONE, label == ONE);
}
