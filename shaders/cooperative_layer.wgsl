// One product of training, with a workgroup for each block of each network's result.
// Placed after arena.wgsl and cooperative.wgsl.

// Up to this size, both parts of a number fit an f16. No network that trains well comes near it.
const LARGEST_FACTOR = vec4f(32768.0);

fn four_entries(view: MatrixView, row: u32, column: u32) -> vec4f {
    if row >= view.rows || column / 4u >= view.step {
        return ZERO;
    }
    return clamp(memory[view.at + row * view.step + column / 4u], -LARGEST_FACTOR, LARGEST_FACTOR);
}

fn operand(index: u32) -> MatrixView {
    return placed(instructions[params.first].views[index]);
}

fn stage(block: Block, depth: u32, index: u32) {
    let line = 4u * index / BLOCK;
    let place = 4u * index % BLOCK;
    put_right(four_entries(operand(1u), depth + line, block.right + place), line, place, 1u);
    let is_transposed = instructions[params.first].switches[0] == 1u;
    if is_transposed {
        put_left(four_entries(operand(0u), depth + line, block.left + place), line, place, 1u);
    } else {
        let row = 4u * index / DEPTH;
        let column = 4u * index % DEPTH;
        put_left(four_entries(operand(0u), block.left + row, depth + column), column, row, FACTOR_STEP);
    }
}

// The dispatch covers instruction `first` of `members` networks, in `tasks` blocks each.
fn run(group: u32, local: u32) {
    let network = group / params.tasks;
    member = members[min(network, params.members - 1u)];
    let instruction = instructions[params.first];
    let columns = (instruction.views[2].columns + 15u) / 16u * 16u;
    let across = (columns + BLOCK - 1u) / BLOCK;
    let task = group % params.tasks;
    let block = Block(task / across * BLOCK, task % across * BLOCK, 0u, instruction.views[1].rows);
    multiply(block, local);
    let out = operand(2u);
    for (var index = local; index < BLOCK * BLOCK / 4u; index += GROUP) {
        let row = 4u * index / BLOCK;
        let column = 4u * index % BLOCK;
        if network < params.members && block.left + row < out.rows && block.right + column < columns {
            let at = out.at + (block.left + row) * out.step + (block.right + column) / 4u;
            let sums = vec4f(
                product_at(row, column),
                product_at(row, column + 1u),
                product_at(row, column + 2u),
                product_at(row, column + 3u),
            );
            memory[at] = sums + select(ZERO, memory[at], instruction.switches[1] == 1u);
        }
    }
}
