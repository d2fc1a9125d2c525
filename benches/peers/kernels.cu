// The CUDA peers. Each plain kernel has the algorithm of its namesake in the `kernels` crate, and
// takes its output first. The `_wide` ones move 16 bytes at a time, and need an even length.

#define KERNEL extern "C" __global__ void
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Streams. Each operation takes the same arguments, and the loads that it does not use vanish.

struct Copy { __device__ static double of(double x, double, double) { return x; } };
struct Mul { __device__ static double of(double x, double, double s) { return s * x; } };
struct Add { __device__ static double of(double x, double y, double) { return x + y; } };
struct Triad { __device__ static double of(double x, double y, double s) { return x + s * y; } };

template <class Operation, int PAIRS>
__device__ void wide(OUT(double2) out, IN(double2) x, IN(double2) y, double s, unsigned n) {
    const unsigned first = blockIdx.x * blockDim.x * PAIRS + threadIdx.x;
    double2 a[PAIRS], b[PAIRS];
#pragma unroll
    for (int p = 0; p < PAIRS; p++) {
        const unsigned i = first + p * blockDim.x;
        if (i < n / 2) a[p] = x[i], b[p] = y[i];
    }
#pragma unroll
    for (int p = 0; p < PAIRS; p++) {
        const unsigned i = first + p * blockDim.x;
        if (i < n / 2) out[i] = make_double2(Operation::of(a[p].x, b[p].x, s), Operation::of(a[p].y, b[p].y, s));
    }
}

#define WIDE(name, Operation, pairs)                                                                  \
    KERNEL name##_wide##pairs(OUT(double2) out, IN(double2) x, IN(double2) y, double s, unsigned n) { \
        wide<Operation, pairs>(out, x, y, s, n);                                                      \
    }
#define STREAM(name, Operation)                                                      \
    KERNEL name(OUT(double) out, IN(double) x, IN(double) y, double s, unsigned n) { \
        const unsigned i = item();                                                   \
        if (i < n) out[i] = Operation::of(x[i], y[i], s);                            \
    }                                                                                \
    WIDE(name, Operation, 1) WIDE(name, Operation, 2) WIDE(name, Operation, 4)

STREAM(copy, Copy)
STREAM(mul, Mul)
STREAM(add, Add)
STREAM(triad, Triad)

// The inner product, in one launch: the last block to finish adds up the blocks' sums.

__device__ double warp_sum(double sum) {
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    return sum;
}

// The block's sum, in thread 0.
__device__ double block_sum(double sum) {
    __shared__ double warps[32];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    return threadIdx.x < 32 ? warp_sum(threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : 0) : 0;
}

__device__ unsigned finished_blocks;

__device__ void grid_sum(double *total, double *partials, double sum) {
    __shared__ bool is_last;
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    sum = 0;
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) sum += __ldcg(partials + i);
    sum = block_sum(sum);
    if (threadIdx.x == 0) *total = sum;
}

KERNEL dot(double *total, double *partials, IN(double) x, IN(double) y, int n) {
    const int stride = gridDim.x * blockDim.x;
    double sum = 0;
#pragma unroll 4
    for (int i = item(); i < n; i += stride) sum += x[i] * y[i];
    grid_sum(total, partials, sum);
}

KERNEL dot_wide(double *total, double *partials, IN(double2) x, IN(double2) y, int n) {
    const int stride = gridDim.x * blockDim.x;
    double even = 0, odd = 0;
#pragma unroll 2
    for (int i = item(); i < n / 2; i += stride) {
        const double2 a = x[i], b = y[i];
        even += a.x * b.x, odd += a.y * b.y;
    }
    grid_sum(total, partials, even + odd);
}

KERNEL five_point(OUT(double) next, IN(double) u, int rows, int columns) {
    const int j = item() + 1, i = blockIdx.y * blockDim.y + threadIdx.y + 1;
    if (i >= rows - 1 || j >= columns - 1) return;
    const int k = i * columns + j;
    next[k] = 0.25 * (u[k - 1] + u[k + 1] + u[k - columns] + u[k + columns]);
}

KERNEL seven_point(OUT(double) next, IN(double) u, int n, double rate) {
    const int x = item() + 1;
    const int y = blockIdx.y * blockDim.y + threadIdx.y + 1, z = blockIdx.z * blockDim.z + threadIdx.z + 1;
    if (x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    const int k = (z * n + y) * n + x;
    const double around = u[k - 1] + u[k + 1] + u[k - n] + u[k + n] + u[k - n * n] + u[k + n * n];
    next[k] = u[k] + rate * (around - 6.0 * u[k]);
}

KERNEL sparse(OUT(double) y, IN(int) start, IN(int) column, IN(double) value, IN(double) x, unsigned rows) {
    const unsigned row = item();
    if (row >= rows) return;
    double sum = 0;
    for (int entry = start[row], end = start[row + 1]; entry < end; entry++) sum += value[entry] * x[column[entry]];
    y[row] = sum;
}

constexpr int TILE = 32;

// In blocks of TILE by TILE threads.
KERNEL __launch_bounds__(TILE * TILE) product(OUT(float) c, IN(float) a, IN(float) b, int rows, int inner, int columns) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y, i = blockIdx.y * TILE + y, j = blockIdx.x * TILE + x;
    float sum = 0;
    for (int step = 0; step < inner; step += TILE) {
        left[y][x] = i < rows && step + x < inner ? a[i * inner + step + x] : 0;
        right[y][x] = step + y < inner && j < columns ? b[(step + y) * columns + j] : 0;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (i < rows && j < columns) c[i * columns + j] = sum;
}

// In blocks of TILE by HEIGHT threads.
template <int HEIGHT> __device__ void turn(OUT(float) turned, IN(float) a, int rows, int columns) {
    __shared__ float tile[TILE][TILE + 1];
    const int x = threadIdx.x, top = blockIdx.y * TILE, left = blockIdx.x * TILE;
#pragma unroll
    for (int part = 0; part < TILE; part += HEIGHT) {
        const int y = part + threadIdx.y;
        if (top + y < rows && left + x < columns) tile[y][x] = a[(top + y) * columns + left + x];
    }
    __syncthreads();
#pragma unroll
    for (int part = 0; part < TILE; part += HEIGHT) {
        const int y = part + threadIdx.y;
        if (top + x < rows && left + y < columns) turned[(left + y) * rows + top + x] = tile[x][y];
    }
}

KERNEL transpose(OUT(float) turned, IN(float) a, int rows, int columns) { turn<8>(turned, a, rows, columns); }
KERNEL transpose_low(OUT(float) turned, IN(float) a, int rows, int columns) { turn<4>(turned, a, rows, columns); }

// In blocks of 256 threads, each of which counts a batch.
KERNEL histogram(OUT(unsigned) counts, IN(unsigned char) samples, int n, int batch) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    const int first = blockIdx.x * batch, end = min(n, first + batch);
#pragma unroll 8
    for (int i = first + threadIdx.x; i < end; i += 256) atomicAdd(own + samples[i], 1);
    __syncthreads();
    atomicAdd(counts + threadIdx.x, own[threadIdx.x]);
}

// Division and square root are IEEE's, as in Rust.
KERNEL nbody(OUT(float3) velocities, IN(float4) bodies, int n, float dt, float softening) {
    const int i = item();
    if (i >= n) return;
    const float4 body = bodies[i];
    float3 total = {0, 0, 0};
#pragma unroll 4
    for (int j = 0; j < n; j++) {
        const float4 other = bodies[j];
        const float x = other.x - body.x, y = other.y - body.y, z = other.z - body.z;
        const float square = x * x + y * y + z * z + softening, strength = other.w / (square * sqrtf(square));
        total.x += x * strength, total.y += y * strength, total.z += z * strength;
    }
    velocities[i].x += dt * total.x, velocities[i].y += dt * total.y, velocities[i].z += dt * total.z;
}

// The staggered Dslash. A field is in tiles of eight sites, each with all its sites' first numbers first.

constexpr unsigned LANES = 8;

// Adds `sign` times the product of a link, or of its adjoint, and a colour vector.
template <bool ADJOINT>
__device__ void add_hop(double2 sum[3], double sign, IN(double2) link, IN(double2) colour) {
    double2 v[3];
#pragma unroll
    for (int j = 0; j < 3; j++) v[j] = colour[j * LANES];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        double2 row = {0, 0};
#pragma unroll
        for (int j = 0; j < 3; j++) {
            double2 u = link[(ADJOINT ? 3 * j + i : 3 * i + j) * LANES];
            if (ADJOINT) u.y = -u.y;
            row.x = (j ? fma(u.x, v[j].x, row.x) : u.x * v[j].x) - u.y * v[j].y;
            row.y = (j ? fma(u.x, v[j].y, row.y) : u.x * v[j].y) + u.y * v[j].x;
        }
        sum[i].x += sign * row.x, sum[i].y += sign * row.y;
    }
}

KERNEL dslash(OUT(double2) result, IN(double2) links, IN(double2) psi, unsigned nx, unsigned ny, unsigned nz,
              unsigned nt, unsigned parity) {
    const unsigned number = item(), half = nx * ny * nz * nt / 2;
    if (number >= half) return;
    const unsigned line = number / (nx / 2), plane = line / ny, y = line % ny, z = plane % nz, t = plane / nz;
    const unsigned x = 2 * (number % (nx / 2)) + (y + z + t + parity) % 2, index = line * nx + x;
    const unsigned site[] = {x, y, z, t}, extent[] = {nx, ny, nz, nt};
    const auto at = [](unsigned number, unsigned numbers) { return size_t(number / LANES) * numbers * LANES + number % LANES; };
    double2 sum[3] = {};
    unsigned stride = 1, before = 0;
#pragma unroll
    for (int axis = 0; axis < 4; axis++) {
        const unsigned wrap = (extent[axis] - 1) * stride;
        const unsigned ahead = (site[axis] + 1 == extent[axis] ? index - wrap : index + stride) / 2;
        const unsigned behind = (site[axis] == 0 ? index + wrap : index - stride) / 2;
        const double phase = before % 2 ? -1 : 1;
        add_hop<false>(sum, phase, links + at(parity * half + number, 36) + 9 * LANES * axis, psi + at(ahead, 3));
        add_hop<true>(sum, -phase, links + at((1 - parity) * half + behind, 36) + 9 * LANES * axis, psi + at(behind, 3));
        stride *= extent[axis], before += site[axis];
    }
#pragma unroll
    for (int i = 0; i < 3; i++) result[at(number, 3) + i * LANES] = sum[i];
}

KERNEL boltzmann(OUT(float) next, IN(float) now, int nx, int ny, float rate) {
    const int x = item(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= nx || y >= ny) return;
    const int columns[] = {x + 1 == nx ? 0 : x + 1, x, x == 0 ? nx - 1 : x - 1};
    const int rows[] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
    float f[9];
#pragma unroll
    for (int q = 0; q < 9; q++) f[q] = now[(q * ny + rows[q / 3]) * nx + columns[q % 3]];
    const float density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8], inverse = 1 / density;
    const float u = (f[2] + f[5] + f[8] - f[0] - f[3] - f[6]) * inverse;
    const float v = (f[6] + f[7] + f[8] - f[0] - f[1] - f[2]) * inverse, rest = 1 - 1.5f * (u * u + v * v);
    const float weights[] = {1.f / 6, 2.f / 3, 1.f / 6}, speeds[] = {-u - v, -v, u - v, -u, 0, u, v - u, v, u + v};
#pragma unroll
    for (int q = 0; q < 9; q++) {
        const float equilibrium = weights[q % 3] * weights[q / 3] * density * (rest + speeds[q] * (3 + 4.5f * speeds[q]));
        next[(q * ny + y) * nx + x] = f[q] + rate * (equilibrium - f[q]);
    }
}

KERNEL neighbours(OUT(float3) forces, IN(float4) atoms, IN(int) counts, IN(int) lists, int n, float reach) {
    const int i = item();
    if (i >= n) return;
    const float4 atom = atoms[i];
    float3 total = {0, 0, 0};
    for (int k = 0, count = counts[i]; k < count; k++) {
        const float4 other = atoms[lists[k * n + i]];
        const float x = atom.x - other.x, y = atom.y - other.y, z = atom.z - other.z, square = x * x + y * y + z * z;
        if (square < reach) {
            const float inverse = 1 / square, sixth = inverse * inverse * inverse;
            const float strength = atom.w * other.w * inverse * sixth * (48 * sixth - 24);
            total.x += x * strength, total.y += y * strength, total.z += z * strength;
        }
    }
    forces[i] = total;
}

KERNEL search(OUT(unsigned) places, IN(float) table, IN(float) keys, unsigned entries, unsigned n) {
    const unsigned i = item();
    if (i >= n) return;
    const float key = keys[i];
    unsigned low = 0, high = entries;
    while (low < high) {
        const unsigned middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}

constexpr int ROW_THREADS = 128;

// The block's total, in every thread, with one barrier. `warps` is this call's own.
template <class Combine> __device__ float block_total(float value, float *warps, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = warps[0];
    for (int warp = 1; warp < ROW_THREADS / 32; warp++) value = combine(value, warps[warp]);
    return value;
}

// A block of ROW_THREADS threads for each row.
KERNEL __launch_bounds__(ROW_THREADS) softmax(OUT(float) y, IN(float) x, int columns) {
    __shared__ float tops[ROW_THREADS / 32], sums[ROW_THREADS / 32];
    x += size_t(blockIdx.x) * columns, y += size_t(blockIdx.x) * columns;
    float top = -INFINITY, sum = 0;
    for (int j = threadIdx.x; j < columns; j += ROW_THREADS) top = fmaxf(top, x[j]);
    top = block_total(top, tops, [](float a, float b) { return fmaxf(a, b); });
    for (int j = threadIdx.x; j < columns; j += ROW_THREADS) sum += expf(x[j] - top);
    const float scale = 1 / block_total(sum, sums, [](float a, float b) { return a + b; });
    for (int j = threadIdx.x; j < columns; j += ROW_THREADS) y[j] = expf(x[j] - top) * scale;
}

__device__ double normal(double x) {
    const double k = 1 / (1 + 0.2316419 * fabs(x));
    const double series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    const double tail = 0.3989422804014327 * exp(-0.5 * x * x) * series;
    return x > 0 ? 1 - tail : tail;
}

KERNEL black_scholes(OUT(double) prices, IN(double) spots, IN(double) strikes, IN(double) years, double rate,
                     double volatility, unsigned n) {
    const unsigned i = item();
    if (i >= n) return;
    const double spread = volatility * sqrt(years[i]);
    const double upper = (log(spots[i] / strikes[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread;
    prices[i] = spots[i] * normal(upper) - strikes[i] * exp(-rate * years[i]) * normal(upper - spread);
}

KERNEL empty() {}

KERNEL eight_arrays(OUT(double) a, IN(double) b, IN(double) c, IN(double) d, IN(double) e, IN(double) f,
                    IN(double) g, IN(double) h) {
    *a = *b + *c + *d + *e + *f + *g + *h;
}
