// The OpenCL peers. Each has the algorithm of its namesake in `kernels.cu` and in the `kernels` crate, and takes its
// output first.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define GROUP(x, y) __attribute__((reqd_work_group_size(x, y, 1)))
#define UNROLL _Pragma("unroll")

#define STREAM(name, value)                                                             \
    kernel void stream_##name(OUT(double) out, IN(double) x, IN(double) y, double s, uint n) { \
        const size_t i = get_global_id(0);                                              \
        if (i < n) out[i] = value;                                                      \
    }

STREAM(copy, x[i])
STREAM(mul, s * x[i])
STREAM(add, x[i] + y[i])
STREAM(triad, x[i] + s * y[i])

// In one launch: the last group to finish adds up the groups' sums.
kernel void stream_dot(OUT(double) total, global double *partials, global atomic_uint *finished, IN(double) x,
                       IN(double) y, uint n) {
    const uint groups = get_num_groups(0);
    double sum = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i] * y[i];
    sum = work_group_reduce_add(sum);
    int is_last = 0;
    if (get_local_id(0) == 0) {
        partials[get_group_id(0)] = sum;
        is_last = atomic_fetch_add(finished, 1) == groups - 1;
    }
    if (!work_group_broadcast(is_last, 0)) return;
    work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    sum = 0;
    for (size_t i = get_local_id(0); i < groups; i += get_local_size(0)) sum += partials[i];
    sum = work_group_reduce_add(sum);
    if (get_local_id(0) == 0) *total = sum, atomic_store(finished, 0);
}

kernel void five_point(OUT(double) next, IN(double) u, int rows, int columns) {
    const int j = get_global_id(0) + 1, i = get_global_id(1) + 1;
    if (i >= rows - 1 || j >= columns - 1) return;
    const int k = i * columns + j;
    next[k] = 0.25 * (u[k - 1] + u[k + 1] + u[k - columns] + u[k + columns]);
}

kernel void seven_point(OUT(double) next, IN(double) u, int n, double rate) {
    const int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1;
    if (x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    const int k = (z * n + y) * n + x;
    const double around = u[k - 1] + u[k + 1] + u[k - n] + u[k + n] + u[k - n * n] + u[k + n * n];
    next[k] = u[k] + rate * (around - 6.0 * u[k]);
}

kernel void sparse(OUT(double) y, IN(int) start, IN(int) column, IN(double) value, IN(double) x, uint rows) {
    const size_t row = get_global_id(0);
    if (row >= rows) return;
    double sum = 0;
    for (int entry = start[row], end = start[row + 1]; entry < end; entry++) sum += value[entry] * x[column[entry]];
    y[row] = sum;
}

#define TILE 32

kernel GROUP(TILE, TILE) void product(OUT(float) c, IN(float) a, IN(float) b, int rows, int inner, int columns) {
    local float left[TILE][TILE], right[TILE][TILE];
    const int x = get_local_id(0), y = get_local_id(1), j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int step = 0; step < inner; step += TILE) {
        left[y][x] = i < rows && step + x < inner ? a[i * inner + step + x] : 0;
        right[y][x] = step + y < inner && j < columns ? b[(step + y) * columns + j] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < rows && j < columns) c[i * columns + j] = sum;
}

// In groups of TILE by any divisor of it.
kernel void transpose(OUT(float) turned, IN(float) a, int rows, int columns) {
    local float tile[TILE][TILE + 1];
    const int x = get_local_id(0), top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;
    for (int y = get_local_id(1); y < TILE; y += get_local_size(1)) {
        if (top + y < rows && left + x < columns) tile[y][x] = a[(top + y) * columns + left + x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < TILE; y += get_local_size(1)) {
        if (top + x < rows && left + y < columns) turned[(left + y) * rows + top + x] = tile[x][y];
    }
}

kernel GROUP(256, 1) void histogram(OUT(uint) counts, IN(uchar) samples, int n, int batch) {
    local uint own[256];
    const int thread = get_local_id(0), first = get_group_id(0) * batch, end = min(n, first + batch);
    own[thread] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = first + thread; i < end; i += 256) atomic_inc(own + samples[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(counts + thread, own[thread]);
}

#define SCAN_ITEMS 16

// In one pass. A group takes the next tile, publishes its sum, and looks back for the sum before it. `words` has the
// count of all tiles ever taken, and then for each tile its launch, whether the sum includes all before, and the sum.
kernel void scan(OUT(uint) sums, IN(uint) x, global atomic_ulong *words, uint n) {
    const uint thread = get_local_id(0), tiles = get_num_groups(0);
    const ulong ticket = work_group_broadcast(thread == 0 ? atomic_fetch_add(words, 1ul) : 0, 0);
    const ulong tile = ticket % tiles, launch = ticket / tiles + 1, first = (tile * get_local_size(0) + thread) * SCAN_ITEMS;
    uint own[SCAN_ITEMS], sum = 0;
    UNROLL for (int k = 0; k < SCAN_ITEMS; k++) own[k] = sum += first + k < n ? x[first + k] : 0;
    const uint through = work_group_scan_inclusive_add(sum), last = get_local_size(0) - 1;
    uint before = 0;
    if (thread == last) {
        atomic_store(words + 1 + tile, launch << 33 | through);
        for (ulong next = tile; next > 0;) {
            const ulong word = atomic_load(words + next);
            if (word >> 33 == launch) before += (uint)word, next = word >> 32 & 1 ? 0 : next - 1;
        }
        atomic_store(words + 1 + tile, launch << 33 | 1ul << 32 | (before + through));
    }
    before = work_group_broadcast(before, last) + through - sum;
    UNROLL for (int k = 0; k < SCAN_ITEMS; k++) if (first + k < n) sums[first + k] = before + own[k];
}

kernel void nbody(OUT(float) velocities, IN(float4) bodies, int n, float dt, float softening) {
    const int i = get_global_id(0);
    if (i >= n) return;
    const float4 body = bodies[i];
    float total[3] = {0, 0, 0};
    for (int j = 0; j < n; j++) {
        const float4 other = bodies[j];
        const float x = other.x - body.x, y = other.y - body.y, z = other.z - body.z;
        const float square = x * x + y * y + z * z + softening, strength = other.w / (square * sqrt(square));
        total[0] += x * strength, total[1] += y * strength, total[2] += z * strength;
    }
    UNROLL for (int axis = 0; axis < 3; axis++) velocities[3 * i + axis] += dt * total[axis];
}

// The staggered Dslash. A field is in tiles of eight sites, each with all its sites' first numbers first.

#define LANES 8

static size_t place(uint site, uint numbers) { return (size_t)(site / LANES) * numbers * LANES + site % LANES; }

// Adds `sign` times the product of a link, or of its adjoint, and a colour vector.
static void add_hop(private double2 sum[3], double sign, bool adjoint, IN(double2) link, IN(double2) colour) {
    UNROLL for (int i = 0; i < 3; i++) {
        double re = 0, im = 0;
        UNROLL for (int j = 0; j < 3; j++) {
            const double2 u = link[(adjoint ? 3 * j + i : 3 * i + j) * LANES], v = colour[j * LANES];
            const double turned = adjoint ? -u.y : u.y;
            re += u.x * v.x - turned * v.y, im += u.x * v.y + turned * v.x;
        }
        sum[i].x += sign * re, sum[i].y += sign * im;
    }
}

kernel void dslash(OUT(double2) result, IN(double2) links, IN(double2) psi, uint nx, uint ny, uint nz, uint nt,
                   uint parity) {
    const uint number = get_global_id(0), sites = nx * ny * nz * nt / 2;
    if (number >= sites) return;
    const uint line = number / (nx / 2), plane = line / ny, y = line % ny, z = plane % nz, t = plane / nz;
    const uint x = 2 * (number % (nx / 2)) + (y + z + t + parity) % 2, index = line * nx + x;
    const uint site[] = {x, y, z, t}, extent[] = {nx, ny, nz, nt};
    double2 sum[3] = {0, 0, 0};
    uint stride = 1, before = 0;
    UNROLL for (int axis = 0; axis < 4; axis++) {
        const uint wrap = (extent[axis] - 1) * stride;
        const uint ahead = (site[axis] + 1 == extent[axis] ? index - wrap : index + stride) / 2;
        const uint behind = (site[axis] == 0 ? index + wrap : index - stride) / 2;
        const double phase = before % 2 ? -1 : 1;
        const global double2 *along = links + 9 * LANES * axis;
        add_hop(sum, phase, false, along + place(parity * sites + number, 36), psi + place(ahead, 3));
        add_hop(sum, -phase, true, along + place((1 - parity) * sites + behind, 36), psi + place(behind, 3));
        stride *= extent[axis], before += site[axis];
    }
    UNROLL for (int i = 0; i < 3; i++) result[place(number, 3) + i * LANES] = sum[i];
}

kernel void boltzmann(OUT(float) next, IN(float) now, int nx, int ny, float rate) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= nx || y >= ny) return;
    const int columns[] = {x + 1 == nx ? 0 : x + 1, x, x == 0 ? nx - 1 : x - 1};
    const int rows[] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
    float f[9];
    UNROLL for (int q = 0; q < 9; q++) f[q] = now[(q * ny + rows[q / 3]) * nx + columns[q % 3]];
    const float density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8], inverse = 1 / density;
    const float u = (f[2] + f[5] + f[8] - f[0] - f[3] - f[6]) * inverse;
    const float v = (f[6] + f[7] + f[8] - f[0] - f[1] - f[2]) * inverse, rest = 1 - 1.5f * (u * u + v * v);
    const float weights[] = {1.f / 6, 2.f / 3, 1.f / 6}, speeds[] = {-u - v, -v, u - v, -u, 0, u, v - u, v, u + v};
    UNROLL for (int q = 0; q < 9; q++) {
        const float equilibrium = weights[q % 3] * weights[q / 3] * density * (rest + speeds[q] * (3 + 4.5f * speeds[q]));
        next[(q * ny + y) * nx + x] = f[q] + rate * (equilibrium - f[q]);
    }
}

kernel void neighbours(OUT(float) forces, IN(float4) atoms, IN(int) counts, IN(int) lists, int n, float reach) {
    const int i = get_global_id(0);
    if (i >= n) return;
    const float4 atom = atoms[i];
    float total[3] = {0, 0, 0};
    for (int k = 0, count = counts[i]; k < count; k++) {
        const float4 other = atoms[lists[k * n + i]];
        const float x = atom.x - other.x, y = atom.y - other.y, z = atom.z - other.z, square = x * x + y * y + z * z;
        if (square < reach) {
            const float inverse = 1 / square, sixth = inverse * inverse * inverse;
            const float strength = atom.w * other.w * inverse * sixth * (48 * sixth - 24);
            total[0] += x * strength, total[1] += y * strength, total[2] += z * strength;
        }
    }
    UNROLL for (int axis = 0; axis < 3; axis++) forces[3 * i + axis] = total[axis];
}

kernel void search(OUT(uint) places, IN(float) table, IN(float) keys, uint entries, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    const float key = keys[i];
    uint low = 0, high = entries;
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}

#define ROW_THREADS 128

// A group for each row.
kernel GROUP(ROW_THREADS, 1) void softmax(OUT(float) y, IN(float) x, int columns) {
    const int thread = get_local_id(0);
    x += get_group_id(0) * columns, y += get_group_id(0) * columns;
    float top = -INFINITY, sum = 0;
    for (int j = thread; j < columns; j += ROW_THREADS) top = fmax(top, x[j]);
    top = work_group_reduce_max(top);
    for (int j = thread; j < columns; j += ROW_THREADS) sum += exp(x[j] - top);
    const float scale = 1 / work_group_reduce_add(sum);
    for (int j = thread; j < columns; j += ROW_THREADS) y[j] = exp(x[j] - top) * scale;
}

static double normal(double x) {
    const double k = 1 / (1 + 0.2316419 * fabs(x));
    const double series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    const double tail = 0.3989422804014327 * exp(-0.5 * x * x) * series;
    return x > 0 ? 1 - tail : tail;
}

kernel void black_scholes(OUT(double) prices, IN(double) spots, IN(double) strikes, IN(double) years, double rate,
                          double volatility, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    const double spread = volatility * sqrt(years[i]);
    const double upper = (log(spots[i] / strikes[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread;
    prices[i] = spots[i] * normal(upper) - strikes[i] * exp(-rate * years[i]) * normal(upper - spread);
}
