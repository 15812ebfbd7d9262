// The operations of a network's passes. Its twins are compute/cpu/layers.rs and product.rs.

const GATE_REACH = 2.0;
// Some drivers give NaN for the tanh of a large number.
const TANH_REACH = vec4f(10.0);

// Four rows of a matrix as the columns of the result, with zeros past its end.
fn block(grid: Grid, row: u32, vector: u32) -> mat4x4f {
    let at = grid.at + row * grid.step + vector;
    return mat4x4f(
        memory[at],
        select(ZERO, memory[at + grid.step], row + 1u < grid.rows),
        select(ZERO, memory[at + 2u * grid.step], row + 2u < grid.rows),
        select(ZERO, memory[at + 3u * grid.step], row + 3u < grid.rows),
    );
}

fn put(out: Grid, row: u32, vector: u32, sum: vec4f, adding: bool) {
    let at = out.at + row * out.step + vector;
    if row < out.rows {
        memory[at] = sum + select(ZERO, memory[at], adding);
    }
}

// Each thread keeps 4 × 4 sums, and does 64 multiplications for every 8 loads.
fn product(left: Grid, right: Grid, out: Grid, transposed: bool, adding: bool) {
    let across = (out.columns + 15u) / 16u * 4u;
    let tiles = (out.rows + 3u) / 4u * across;
    for (var tile = thread; tile < tiles; tile += GROUP) {
        let row = tile / across * 4u;
        let vector = tile % across;
        var sums = mat4x4f();
        if transposed {
            for (var depth = 0u; depth < right.rows; depth += 4u) {
                sums += block(right, depth, vector) * transpose(block(left, depth, row / 4u));
            }
        } else {
            for (var depth = 0u; depth < right.rows; depth += 4u) {
                sums += block(right, depth, vector) * block(left, row, depth / 4u);
            }
        }
        put(out, row, vector, sums[0], adding);
        put(out, row + 1u, vector, sums[1], adding);
        put(out, row + 2u, vector, sums[2], adding);
        put(out, row + 3u, vector, sums[3], adding);
    }
}

fn transpose_into(source: Grid, out: Grid) {
    for (var index = thread; index < vectors(out); index += GROUP) {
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

fn activate(values: Grid, slopes: Grid, is_tanh: bool) {
    for (var index = thread; index < vectors(values); index += GROUP) {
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

fn chain(deltas: Grid, slopes: Grid) {
    for (var index = thread; index < vectors(deltas); index += GROUP) {
        memory[deltas.at + index] *= memory[slopes.at + index];
    }
}
