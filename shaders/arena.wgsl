// What the kernels of training share. Constant: STATE. The structs' twins are in
// compute/gpu/training.rs and instructions.rs.

// A matrix. As it arrives, `at` and `step` are in words within the arena. Once `placed`, they are
// in vectors within `memory`.
struct Grid {
    at: u32,
    rows: u32,
    columns: u32,
    step: u32,
}

struct Instruction {
    code: u32,
    switches: array<u32, 2>,
    grids: array<Grid, 3>,
}

struct Member {
    state_at: u32,
    scores_at: u32,
    work_at: u32,
    training_rows: u32,
    start: u32,
    stride: u32,
    unseen_start: u32,
    unseen_count: u32,
    scored_start: u32,
    scored_count: u32,
}

@group(0) @binding(1) var<storage, read> instructions: array<Instruction>;
@group(0) @binding(2) var<storage, read> members: array<Member>;
// No two threads ever write to one vector. They read each other's, and on AMD's cards a workgroup
// spans two caches, so without `coherent` they could read stale values.
@group(0) @binding(3) @coherent var<storage, read_write> memory: array<vec4f>;

var<private> member: Member;

fn placed(grid: Grid) -> Grid {
    let at = select(member.work_at + grid.at - STATE, member.state_at + grid.at, grid.at < STATE);
    return Grid(at / 4u, grid.rows, grid.columns, grid.step / 4u);
}

fn vectors(grid: Grid) -> u32 {
    return grid.rows * grid.step;
}

fn entry(grid: Grid, row: u32, column: u32) -> f32 {
    return memory[grid.at + row * grid.step + column / 4u][column % 4u];
}

// For a thread that has the row to itself.
fn set_entry(grid: Grid, row: u32, column: u32, value: f32) {
    memory[grid.at + row * grid.step + column / 4u][column % 4u] = value;
}

// The columns that a vector of a row holds.
fn columns_of(vector: u32) -> vec4u {
    return 4u * vector + vec4u(0u, 1u, 2u, 3u);
}

fn row_product(grid: Grid, one: u32, other: u32) -> f32 {
    var sums = ZERO;
    for (var vector = 0u; vector < grid.step; vector++) {
        let at = grid.at + vector;
        sums += memory[at + one * grid.step] * memory[at + other * grid.step];
    }
    return dot(sums, ONE);
}
