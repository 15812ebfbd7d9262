// Runs a network's forward and backward operations. Its twins are compute/cpu/layers.rs and
// compute/cpu/product.rs.

const GATE_REACH = 2.0;
// Some drivers give NaN for the tanh of a large number.
const TANH_REACH = vec4f(10.0);
const FOUR = vec4u(0u, 1u, 2u, 3u);

// Eight rows of a product, in one vector of its columns.
struct Tile {
    upper: mat4x4f,
    lower: mat4x4f,
}

// sums + line·factorsᵀ, in 16 fused operations.
fn add_outer(sums: mat4x4f, line: vec4f, factors: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(line, factors.xxxx, sums[0]),
        fma(line, factors.yyyy, sums[1]),
        fma(line, factors.zzzz, sums[2]),
        fma(line, factors.wwww, sums[3]),
    );
}

fn add_line(sums: Tile, line: vec4f, upper: vec4f, lower: vec4f) -> Tile {
    return Tile(add_outer(sums.upper, line, upper), add_outer(sums.lower, line, lower));
}

// Four vectors, as the columns of the result.
fn block(at: vec4u) -> mat4x4f {
    return mat4x4f(memory[at.x], memory[at.y], memory[at.z], memory[at.w]);
}

// Adds four steps of depth. The left factor's blocks have a column for each step.
fn add_block(sums: Tile, lines: mat4x4f, upper: mat4x4f, lower: mat4x4f) -> Tile {
    let half = add_line(add_line(sums, lines[0], upper[0], lower[0]), lines[1], upper[1], lower[1]);
    return add_line(add_line(half, lines[2], upper[2], lower[2]), lines[3], upper[3], lower[3]);
}

// Computes a tile of left·right. Rows past the end repeat the last, and their sums are never
// stored.
fn plain_tile(left: MatrixView, right: MatrixView, row: u32, vector: u32) -> Tile {
    let upper = left.at + min(row + FOUR, vec4u(left.rows - 1u)) * left.step;
    let lower = left.at + min(row + 4u + FOUR, vec4u(left.rows - 1u)) * left.step;
    let whole = right.rows / 4u;
    let lines = right.at + vector + FOUR * right.step;
    var sums = Tile();
    for (var depth = 0u; depth < whole; depth++) {
        let lines = block(lines + depth * (4u * right.step));
        sums = add_block(sums, lines, transpose(block(upper + depth)), transpose(block(lower + depth)));
    }
    let last_upper = transpose(block(upper + min(whole, left.step - 1u)));
    let last_lower = transpose(block(lower + min(whole, left.step - 1u)));
    for (var k = 0u; k < 3u; k++) {
        if k < right.rows % 4u {
            sums = add_line(sums, memory[lines[k] + 4u * whole * right.step], last_upper[k], last_lower[k]);
        }
    }
    return sums;
}

// Computes a tile of leftᵀ·right. Rows are padded to 16 entries, so a tile never reads past them.
fn transposed_tile(left: MatrixView, right: MatrixView, row: u32, vector: u32) -> Tile {
    let factors = left.at + row / 4u + FOUR * left.step;
    let lines = right.at + vector + FOUR * right.step;
    let whole = right.rows / 4u * 4u;
    var sums = Tile();
    for (var depth = 0u; depth < whole; depth += 4u) {
        let at = factors + depth * left.step;
        sums = add_block(sums, block(lines + depth * right.step), block(at), block(at + 1u));
    }
    for (var k = 0u; k < 3u; k++) {
        if k < right.rows % 4u {
            let at = factors[k] + whole * left.step;
            sums = add_line(sums, memory[lines[k] + whole * right.step], memory[at], memory[at + 1u]);
        }
    }
    return sums;
}

fn put(out: MatrixView, first: u32, vector: u32, sums: mat4x4f, adding: bool) {
    for (var k = 0u; k < 4u; k++) {
        let at = out.at + (first + k) * out.step + vector;
        if first + k < out.rows {
            memory[at] = sums[k] + select(ZERO, memory[at], adding);
        }
    }
}

// Each thread keeps 8 × 4 sums, and does 128 multiplications for every 12 loads. A layer of 65 × 64
// weights then takes a workgroup one iteration.
fn product(left: MatrixView, right: MatrixView, out: MatrixView, transposed: bool, adding: bool) {
    let across = (out.columns + 15u) / 16u * 4u;
    let tiles = (out.rows + 7u) / 8u * across;
    for (var tile = thread; tile < tiles; tile += threads) {
        let row = tile / across * 8u;
        let vector = tile % across;
        var sums: Tile;
        if transposed {
            sums = transposed_tile(left, right, row, vector);
        } else {
            sums = plain_tile(left, right, row, vector);
        }
        put(out, row, vector, sums.upper, adding);
        put(out, row + 4u, vector, sums.lower, adding);
    }
}

fn transpose_into(source: MatrixView, out: MatrixView) {
    for (var index = thread; index < vectors(out); index += threads) {
        let column = index / out.step;
        let wanted = columns_of(index % out.step);
        let row = min(wanted, vec4u(source.rows - 1u));
        let entries = vec4f(
            entry(source, row.x, column),
            entry(source, row.y, column),
            entry(source, row.z, column),
            entry(source, row.w, column),
        );
        memory[out.at + index] = select(ZERO, entries, wanted == row);
    }
}

fn activate(values: MatrixView, slopes: MatrixView, is_tanh: bool) {
    for (var index = thread; index < vectors(values); index += threads) {
        let vector = index % values.step;
        let x = memory[values.at + index];
        let t = clamp(x / GATE_REACH, -ONE, ONE);
        let gate = 0.5 + t * (0.75 - 0.25 * t * t);
        let is_constant = columns_of(vector) == vec4u(values.columns);
        let y = select(x * gate, tanh(clamp(x, -TANH_REACH, TANH_REACH)), is_tanh);
        memory[values.at + index] = select(y, ONE, is_constant);
        if vector < slopes.step {
            let at = slopes.at + index / values.step * slopes.step + vector;
            memory[at] = select(gate + t * (0.75 - 0.75 * t * t), 1.0 - y * y, is_tanh);
        }
    }
}

fn chain(deltas: MatrixView, slopes: MatrixView) {
    for (var index = thread; index < vectors(deltas); index += threads) {
        memory[deltas.at + index] *= memory[slopes.at + index];
    }
}
