// Applies an affine map to the fixed-point rows that moments.wgsl has read, and lays the results out
// for a fit. One thread per tile of 4 rows × 4 columns. Its twin is compute/cpu/affine.rs, and those
// of its structs are in compute/gpu/affine.rs.

// How the results are stored.
struct Format {
    columns: u32,
    interleaved: u32,
    first_given: u32,
    given: u32,
    reach: f32,
}

// The vectors of a row on which four columns of the result depend, and where their entries start.
struct Band {
    first: u32,
    end: u32,
    at: u32,
}

struct Table {
    format: Format,
    bands: array<Band>,
}

// Consecutive rows that stay consecutive in the result. `first` counts the rows of the runs before
// it.
struct Run {
    first: u32,
    source: u32,
    place: u32,
}

@group(0) @binding(1) var<storage, read> rows: array<vec4i>;
@group(0) @binding(2) var<storage, read> table: Table;
// For each band: the offsets, and then for each vector a 4 × 4 block and the error of its rounding.
@group(0) @binding(3) var<storage, read> entries: array<vec4f>;
// For each vector a factor and a shift, and then the given columns of each row.
@group(0) @binding(4) var<storage, read> numbers: array<vec4f>;
@group(0) @binding(5) var<storage, read> runs: array<Run>;
@group(0) @binding(6) var<storage, read_write> out: array<f32>;

// A row's source and its place in the result.
fn locate(row: u32) -> vec2u {
    var low = 0u;
    for (var step = 1u << firstLeadingBit(params.tasks); step > 0u; step >>= 1u) {
        let next = min(low + step, params.tasks - 1u);
        low = select(low, next, runs[next].first <= row);
    }
    return vec2u(runs[low].source, runs[low].place) + (row - runs[low].first);
}

fn block_at(at: u32) -> mat4x4f {
    return mat4x4f(entries[at], entries[at + 1u], entries[at + 2u], entries[at + 3u]);
}

fn store(row: u32, place: u32, band: u32, sums: vec4f) {
    let format = table.format;
    let beyond = max(abs(sums) - format.reach, ZERO);
    let values = select(sums, sign(sums) * (format.reach + log(1.0 + beyond)), beyond > ZERO);
    for (var column = 4u * band; column < min(4u * band + 4u, format.columns); column++) {
        var value = values[column % 4u];
        if column >= format.first_given && column < format.first_given + format.given {
            let at = row * format.given + column - format.first_given;
            value = numbers[2u * params.members + at / 4u][at % 4u];
        }
        let lane = place % format.interleaved;
        out[(place - lane) * format.columns + column * format.interleaved + lane] = value;
    }
}

// The dispatch covers `count` rows of `members` vectors each, in `tasks` runs.
fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let bands = (table.format.columns + 3u) / 4u;
    let band = table.bands[thread % bands];
    let first = thread / bands * 4u;
    if first >= params.count {
        return;
    }
    var sources: vec4u;
    var places: vec4u;
    for (var k = 0u; k < 4u; k++) {
        let found = locate(min(first + k, params.count - 1u));
        sources[k] = found.x * params.members;
        places[k] = found.y;
    }
    // Rounding the matrix would shift every row alike, and so bias λ in a long log.
    var high = mat4x4f();
    var low = mat4x4f();
    for (var vector = band.first; vector < band.end; vector++) {
        let factor = numbers[2u * vector];
        let shift = numbers[2u * vector + 1u];
        let centred = mat4x4f(
            fma(vec4f(rows[sources.x + vector]), factor, shift),
            fma(vec4f(rows[sources.y + vector]), factor, shift),
            fma(vec4f(rows[sources.z + vector]), factor, shift),
            fma(vec4f(rows[sources.w + vector]), factor, shift),
        );
        let at = band.at + 1u + 8u * (vector - band.first);
        high += block_at(at) * centred;
        low += block_at(at + 4u) * centred;
    }
    for (var k = 0u; k < min(4u, params.count - first); k++) {
        store(first + k, places[k], thread % bands, high[k] + low[k] + entries[band.at]);
    }
}
