// Runs the penalties and the SOAP optimiser's updates. Its twin, compute/cpu/optimiser.rs, has the
// reasons for the constants.

const LASSO_KNEE = 3.0;
const MIN_SQUARED_NORM = 1e-6;
const MIN_SQUARED_SLOPE = 1e-16;
const NEGLIGIBLE = 1e-15;
const SCATTER_DECAY = 0.7;
const AXIS_DAMPING = 1e-5;
const FIRST_GAIN = 0.1;
const SECOND_GAIN = 0.01;

fn flushed(values: vec4f) -> vec4f {
    return select(values, ZERO, abs(values) < vec4f(NEGLIGIBLE));
}

// The penalties come first in the state.
fn penalty(input: u32) -> f32 {
    return memory[(member.state_at + input) / 4u][input % 4u];
}

fn ridge(gradient: MatrixView, weights: MatrixView, strength: f32) {
    for (var index = thread; index < vectors(weights); index += threads) {
        memory[gradient.at + index] -= strength * memory[weights.at + index];
    }
}

fn lasso(gradient: MatrixView, weights: MatrixView, deltas: MatrixView, strength: f32) {
    for (var row = thread; row < BATCH; row += GROUP) {
        by_row[row] = row_product(deltas, row, row);
    }
    workgroupBarrier();
    var squares = 0.0;
    for (var row = 0u; row < BATCH; row++) {
        squares += by_row[row];
    }
    let noise = sqrt(f32(BATCH) * squares);
    for (var row = thread; row < weights.rows; row += GROUP) {
        let factor = penalty(row);
        let norm = sqrt(row_product(weights, row, row) + MIN_SQUARED_NORM);
        let pull = strength * noise * factor / (1.0 + LASSO_KNEE * norm);
        for (var index = row * weights.step; index < (row + 1u) * weights.step; index++) {
            let slope = memory[gradient.at + index] - pull / norm * memory[weights.at + index];
            memory[gradient.at + index] = select(slope, ZERO, factor < 0.0);
        }
    }
}

fn adam(gradient: MatrixView, first: MatrixView, second: MatrixView) {
    for (var index = thread; index < vectors(gradient); index += threads) {
        let slope = memory[gradient.at + index];
        let mean = flushed(mix(memory[first.at + index], slope, FIRST_GAIN));
        let latest = slope * slope + MIN_SQUARED_SLOPE;
        let square = mix(memory[second.at + index], latest, SECOND_GAIN);
        memory[first.at + index] = mean;
        memory[second.at + index] = square;
        memory[gradient.at + index] = mean * inverseSqrt(square);
    }
}

fn advance(weights: MatrixView, direction: MatrixView, is_first: bool, rate: f32) {
    for (var index = thread; index < vectors(weights); index += threads) {
        if !is_first || penalty(index / weights.step) >= 0.0 {
            memory[weights.at + index] += rate * memory[direction.at + index];
        }
    }
}

fn begin_basis_update(axes: MatrixView, scatter: MatrixView, iterated: MatrixView) {
    var trace = NEGLIGIBLE;
    for (var row = 0u; row < axes.rows; row++) {
        trace += entry(scatter, row, row);
    }
    storageBarrier();
    for (var index = thread; index < vectors(axes); index += GROUP) {
        let axis = AXIS_DAMPING * memory[axes.at + index] + memory[iterated.at + index] / trace;
        memory[axes.at + index] = axis;
        memory[scatter.at + index] = flushed(SCATTER_DECAY * memory[scatter.at + index]);
    }
    storageBarrier();
}

// Runs Gram–Schmidt for the axes from `first` to `end`. They are normalised only after the last, so
// that no thread waits for that.
fn update_basis(axes: MatrixView, scatter: MatrixView, iterated: MatrixView, first: u32, end: u32) {
    if first == 0u {
        begin_basis_update(axes, scatter, iterated);
    }
    for (var done = first; done < end; done++) {
        for (var row = done + 1u + thread; row < axes.rows; row += GROUP) {
            remove_axis(axes, done, row);
        }
        storageBarrier();
    }
    for (var row = thread; end == axes.rows && row < axes.rows; row += GROUP) {
        let factor = 1.0 / max(sqrt(row_product(axes, row, row)), NEGLIGIBLE);
        for (var index = row * axes.step; index < (row + 1u) * axes.step; index++) {
            memory[axes.at + index] = flushed(factor * memory[axes.at + index]);
        }
    }
}

fn remove_axis(axes: MatrixView, axis: u32, row: u32) {
    let removed = axes.at + axis * axes.step;
    let start = axes.at + row * axes.step;
    var along = ZERO;
    var squares = ZERO;
    for (var vector = 0u; vector < axes.step; vector++) {
        let entries = memory[removed + vector];
        along += entries * memory[start + vector];
        squares += entries * entries;
    }
    let share = dot(along, ONE) / max(dot(squares, ONE), NEGLIGIBLE * NEGLIGIBLE);
    for (var vector = 0u; vector < axes.step; vector++) {
        memory[start + vector] -= share * memory[removed + vector];
    }
}
