// Declares what the kernels of training share. Constant: STATE. The structs' twins are in
// compute/gpu/training.rs and compute/gpu/instructions.rs.

// A matrix. As it arrives, `at` and `step` are in words within the arena. Once `placed`, they are
// in vectors within `memory`.
struct MatrixView {
    at: u32,
    rows: u32,
    columns: u32,
    step: u32,
}

struct Instruction {
    code: u32,
    switches: array<u32, 2>,
    views: array<MatrixView, 3>,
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

fn placed(view: MatrixView) -> MatrixView {
    let at = select(member.work_at + view.at - STATE, member.state_at + view.at, view.at < STATE);
    return MatrixView(at / 4u, view.rows, view.columns, view.step / 4u);
}

fn vectors(view: MatrixView) -> u32 {
    return view.rows * view.step;
}

fn entry(view: MatrixView, row: u32, column: u32) -> f32 {
    return memory[view.at + row * view.step + column / 4u][column % 4u];
}

// Only one thread may write to the row, since this rewrites a whole vector.
fn set_entry(view: MatrixView, row: u32, column: u32, value: f32) {
    memory[view.at + row * view.step + column / 4u][column % 4u] = value;
}

// The columns that a vector of a row holds.
fn columns_of(vector: u32) -> vec4u {
    return 4u * vector + vec4u(0u, 1u, 2u, 3u);
}

fn row_product(view: MatrixView, one: u32, other: u32) -> f32 {
    var sums = ZERO;
    for (var vector = 0u; vector < view.step; vector++) {
        let at = view.at + vector;
        sums += memory[at + one * view.step] * memory[at + other * view.step];
    }
    return dot(sums, ONE);
}
