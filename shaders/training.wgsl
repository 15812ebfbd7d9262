// Interprets the operations of training, which compute/training/program.rs describes.
// It follows arena.wgsl, layers.wgsl, heads.wgsl and optimiser.wgsl.
// Constants: BATCH, ROW, DISCRETE, MASKED. Its twin is compute/cpu/training.rs.

struct Piece {
    first: u32,
    end: u32,
    number: u32,
    rate: f32,
    lasso: f32,
    ridge: f32,
}

@group(0) @binding(4) var<storage, read> pieces: array<Piece>;
@group(0) @binding(5) var<storage, read> rows: array<f32>;

// This thread's index among those that share one network's operation, and their number.
var<private> thread: u32;
var<private> threads: u32;
// A number for each row of the batch, on its way between threads.
var<workgroup> by_row: array<f32, BATCH>;

const GATHER = 0u;
const PRODUCT = 1u;
const TRANSPOSE = 2u;
const ACTIVATE = 3u;
const CHAIN = 4u;
const SCORE = 5u;
const RIDGE = 6u;
const LASSO = 7u;
const ADAM = 8u;
const UPDATE_WEIGHTS = 9u;
const UPDATE_BASIS = 10u;

// Returns draw number step·BATCH + row. Products are reduced modulo the row count as they go, and
// so fit 32 bits for up to 2^20 rows and 2^19 steps.
fn training_row(step: u32, row: u32) -> u32 {
    let count = member.training_rows;
    let per_step = BATCH * member.stride % count;
    let per_256_steps = 256u * per_step % count;
    let before = step / 256u * per_256_steps + step % 256u * per_step;
    let drawn = (member.start + before + row * member.stride) % count;
    return drawn + select(member.unseen_count, 0u, drawn < member.unseen_start);
}

fn gather(batch: MatrixView, training: bool, number: u32) {
    for (var index = thread; index < vectors(batch); index += threads) {
        let row = index / batch.step;
        let scored = member.scored_start + min(number * BATCH + row, max(member.scored_count, 1u) - 1u);
        let wanted = columns_of(index % batch.step);
        let column = min(wanted, vec4u(ROW - 1u));
        let at = select(scored, training_row(number, row), training) * ROW + column;
        let entries = vec4f(rows[at.x], rows[at.y], rows[at.z], rows[at.w]);
        memory[batch.at + index] = select(ZERO, entries, wanted == column);
    }
}

fn score(outputs: MatrixView, batch: MatrixView, training: bool, number: u32) {
    for (var row = thread; row < BATCH; row += GROUP) {
        if DISCRETE {
            by_row[row] = discrete(outputs, batch, row);
        } else {
            by_row[row] = continuous(outputs, batch, row);
        }
    }
    workgroupBarrier();
    for (var vector = thread; !training && vector < BATCH / 4u; vector += GROUP) {
        let row = columns_of(vector);
        let scores = vec4f(by_row[row.x], by_row[row.y], by_row[row.z], by_row[row.w]);
        memory[(member.scores_at + number * BATCH) / 4u + vector] = scores;
    }
}

fn apply(instruction: Instruction, piece: Piece) {
    let a = placed(instruction.views[0]);
    let b = placed(instruction.views[1]);
    let c = placed(instruction.views[2]);
    let on = instruction.switches[0] == 1u;
    switch instruction.code {
        case GATHER: { gather(a, on, piece.number); }
        case PRODUCT: { product(a, b, c, on, instruction.switches[1] == 1u); }
        case TRANSPOSE: { transpose_into(a, b); }
        case ACTIVATE: { activate(a, b, on); }
        case CHAIN: { chain(a, b); }
        case SCORE: { score(a, b, on, piece.number); }
        case RIDGE: { ridge(a, b, piece.ridge); }
        case LASSO: { lasso(a, b, c, piece.lasso); }
        case ADAM: { adam(a, b, c); }
        case UPDATE_WEIGHTS: { advance(a, b, on, piece.rate); }
        case UPDATE_BASIS, default: {
            update_basis(a, b, c, instruction.switches[0], instruction.switches[1]);
        }
    }
}

// Each network has `tasks` workgroups. Barriers do not reach across them, so with more than one the
// dispatch is a single instruction, and one that strides by `threads`.
fn run(group: u32, local: u32) {
    thread = group % params.tasks * GROUP + local;
    threads = params.tasks * GROUP;
    member = members[group / params.tasks];
    for (var at = params.first; at < params.first + params.count; at++) {
        let piece = pieces[at];
        for (var next = piece.first; next < piece.end; next++) {
            apply(instructions[next], piece);
            storageBarrier();
            workgroupBarrier();
        }
    }
}
