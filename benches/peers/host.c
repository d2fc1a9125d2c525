// The peers in C with OpenMP, for the host's cores. Each takes its output first.

#include <math.h>
#include <omp.h>
#include <stddef.h>
#include <stdint.h>

#define IN(type) const type *restrict
#define OUT(type) type *restrict

#define STREAM(name, value)                                                          \
    void name(OUT(double) out, IN(double) x, IN(double) y, double s, size_t n) {     \
        _Pragma("omp parallel for simd") for (size_t i = 0; i < n; i++) out[i] = value; \
    }

STREAM(copy, x[i])
STREAM(mul, s * x[i])
STREAM(add, x[i] + y[i])
STREAM(triad, x[i] + s * y[i])

double dot(IN(double) x, IN(double) y, size_t n) {
    double sum = 0;
#pragma omp parallel for simd simdlen(16) reduction(+ : sum)
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

void five_point(OUT(double) next, IN(double) u, size_t rows, size_t columns) {
#pragma omp parallel for
    for (size_t i = 1; i < rows - 1; i++)
#pragma omp simd
        for (size_t k = i * columns + 1; k < (i + 1) * columns - 1; k++)
            next[k] = 0.25 * (u[k - 1] + u[k + 1] + u[k - columns] + u[k + columns]);
}

void seven_point(OUT(double) next, IN(double) u, size_t n, double rate) {
#pragma omp parallel for collapse(2)
    for (size_t z = 1; z < n - 1; z++)
        for (size_t y = 1; y < n - 1; y++)
#pragma omp simd
            for (size_t x = 1; x < n - 1; x++) {
                const size_t k = (z * n + y) * n + x;
                const double around = u[k - 1] + u[k + 1] + u[k - n] + u[k + n] + u[k - n * n] + u[k + n * n];
                next[k] = u[k] + rate * (around - 6.0 * u[k]);
            }
}

void sparse(OUT(double) y, IN(uint32_t) start, IN(uint32_t) column, IN(double) value, IN(double) x, size_t rows) {
#pragma omp parallel for
    for (size_t row = 0; row < rows; row++) {
        double sum = 0;
        for (size_t entry = start[row]; entry < start[row + 1]; entry++) sum += value[entry] * x[column[entry]];
        y[row] = sum;
    }
}

enum { TILE = 32 };

// Of square matrices, whose side is a multiple of TILE.
void product(OUT(float) c, IN(float) a, IN(float) b, size_t n) {
#pragma omp parallel for collapse(2)
    for (size_t top = 0; top < n; top += TILE)
        for (size_t left = 0; left < n; left += TILE) {
            float sum[TILE][TILE] = {0}, right[TILE][TILE];
            for (size_t step = 0; step < n; step += TILE) {
                for (size_t y = 0; y < TILE; y++)
                    for (size_t x = 0; x < TILE; x++) right[y][x] = b[(step + y) * n + left + x];
                for (size_t y = 0; y < TILE; y++)
                    for (size_t k = 0; k < TILE; k++)
#pragma omp simd
                        for (size_t x = 0; x < TILE; x++) sum[y][x] += a[(top + y) * n + step + k] * right[k][x];
            }
            for (size_t y = 0; y < TILE; y++)
                for (size_t x = 0; x < TILE; x++) c[(top + y) * n + left + x] = sum[y][x];
        }
}

// Of a square matrix, whose side is a multiple of TILE.
void transpose(OUT(float) turned, IN(float) a, size_t n) {
#pragma omp parallel for collapse(2)
    for (size_t top = 0; top < n; top += TILE)
        for (size_t left = 0; left < n; left += TILE) {
            float tile[TILE][TILE];
            for (size_t y = 0; y < TILE; y++)
                for (size_t x = 0; x < TILE; x++) tile[y][x] = a[(top + y) * n + left + x];
            for (size_t x = 0; x < TILE; x++)
                for (size_t y = 0; y < TILE; y++) turned[(left + x) * n + top + y] = tile[y][x];
        }
}

void histogram(OUT(uint32_t) counts, IN(uint8_t) samples, size_t n) {
#pragma omp parallel for reduction(+ : counts[:256])
    for (size_t i = 0; i < n; i++) counts[samples[i]]++;
}

// Each thread totals its share, and then scans it from the total of the shares before.
void scan(OUT(uint32_t) sums, IN(uint32_t) x, size_t n) {
    uint32_t totals[omp_get_max_threads()];
#pragma omp parallel
    {
        const size_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
        const size_t first = n * thread / threads, end = n * (thread + 1) / threads;
        uint32_t total = 0, sum = 0;
        for (size_t i = first; i < end; i++) total += x[i];
        totals[thread] = total;
#pragma omp barrier
        for (size_t before = 0; before < thread; before++) sum += totals[before];
#pragma omp simd reduction(inscan, + : sum)
        for (size_t i = first; i < end; i++) {
            sum += x[i];
#pragma omp scan inclusive(sum)
            sums[i] = sum;
        }
    }
}

struct body {
    float x, y, z, mass;
};

void nbody(OUT(float) velocities, IN(struct body) bodies, size_t n, float dt, float softening) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        const struct body body = bodies[i];
        float total_x = 0, total_y = 0, total_z = 0;
#pragma omp simd reduction(+ : total_x, total_y, total_z)
        for (size_t j = 0; j < n; j++) {
            const float x = bodies[j].x - body.x, y = bodies[j].y - body.y, z = bodies[j].z - body.z;
            const float square = x * x + y * y + z * z + softening;
            const float strength = bodies[j].mass / (square * sqrtf(square));
            total_x += x * strength, total_y += y * strength, total_z += z * strength;
        }
        velocities[3 * i] += dt * total_x, velocities[3 * i + 1] += dt * total_y, velocities[3 * i + 2] += dt * total_z;
    }
}

// A field is in tiles of eight sites, each with all its sites' first numbers first.
enum { SITES = 8 };

struct complex {
    double re, im;
};

static inline size_t place(unsigned number, size_t numbers) { return number / SITES * numbers * SITES + number % SITES; }

// Adds `sign` times the product of a link, or of its adjoint, and a colour vector.
static inline void add_hop(struct complex sum[3], double sign, int adjoint, IN(struct complex) link, IN(struct complex) v) {
    for (int i = 0; i < 3; i++) {
        struct complex row = {0, 0};
        for (int j = 0; j < 3; j++) {
            struct complex u = link[(adjoint ? 3 * j + i : 3 * i + j) * SITES];
            if (adjoint) u.im = -u.im;
            row.re = row.re + u.re * v[j * SITES].re - u.im * v[j * SITES].im;
            row.im = row.im + u.re * v[j * SITES].im + u.im * v[j * SITES].re;
        }
        sum[i].re += sign * row.re, sum[i].im += sign * row.im;
    }
}

void dslash(OUT(struct complex) result, IN(struct complex) links, IN(struct complex) psi, IN(unsigned) extent, unsigned parity) {
    const unsigned nx = extent[0], ny = extent[1], nz = extent[2], half = nx * ny * nz * extent[3] / 2;
#pragma omp parallel for
    for (unsigned number = 0; number < half; number++) {
        const unsigned line = number / (nx / 2), plane = line / ny, y = line % ny, z = plane % nz, t = plane / nz;
        const unsigned x = 2 * (number % (nx / 2)) + (y + z + t + parity) % 2, index = line * nx + x, site[] = {x, y, z, t};
        struct complex sum[3] = {0};
        unsigned stride = 1, before = 0;
#pragma GCC unroll 4
        for (int axis = 0; axis < 4; axis++) {
            const unsigned wrap = (extent[axis] - 1) * stride;
            const unsigned ahead = (site[axis] + 1 == extent[axis] ? index - wrap : index + stride) / 2;
            const unsigned behind = (site[axis] == 0 ? index + wrap : index - stride) / 2;
            const struct complex *along = links + 9 * SITES * axis;
            const double phase = before % 2 ? -1 : 1;
            add_hop(sum, phase, 0, along + place(parity * half + number, 36), psi + place(ahead, 3));
            add_hop(sum, -phase, 1, along + place((1 - parity) * half + behind, 36), psi + place(behind, 3));
            stride *= extent[axis], before += site[axis];
        }
        for (int i = 0; i < 3; i++) result[place(number, 3) + i * SITES] = sum[i];
    }
}

static inline __attribute__((always_inline)) void stream_and_collide(
    OUT(float) next, IN(float) now, size_t nx, size_t ny, float rate, size_t y, size_t x, size_t west, size_t east) {
    const size_t columns[] = {east, x, west}, rows[] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
    float f[9];
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) f[q] = now[(q * ny + rows[q / 3]) * nx + columns[q % 3]];
    const float density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8], inverse = 1 / density;
    const float u = (f[2] + f[5] + f[8] - f[0] - f[3] - f[6]) * inverse;
    const float v = (f[6] + f[7] + f[8] - f[0] - f[1] - f[2]) * inverse, rest = 1 - 1.5f * (u * u + v * v);
    const float weights[] = {1.f / 6, 2.f / 3, 1.f / 6}, speeds[] = {-u - v, -v, u - v, -u, 0, u, v - u, v, u + v};
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        const float equilibrium = weights[q % 3] * weights[q / 3] * density * (rest + speeds[q] * (3 + 4.5f * speeds[q]));
        next[(q * ny + y) * nx + x] = f[q] + rate * (equilibrium - f[q]);
    }
}

void boltzmann(OUT(float) next, IN(float) now, size_t nx, size_t ny, float rate) {
#pragma omp parallel for
    for (size_t y = 0; y < ny; y++)
#pragma GCC ivdep
        for (size_t x = 0; x < nx; x++)
            stream_and_collide(next, now, nx, ny, rate, y, x, x == 0 ? nx - 1 : x - 1, x + 1 == nx ? 0 : x + 1);
}

struct atom {
    float x, y, z, depth;
};

void neighbours(OUT(float) forces, IN(struct atom) atoms, IN(uint32_t) counts, IN(uint32_t) lists, size_t n, float reach) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        const struct atom atom = atoms[i];
        float total_x = 0, total_y = 0, total_z = 0;
        for (size_t k = 0; k < counts[i]; k++) {
            const struct atom other = atoms[lists[k * n + i]];
            const float x = atom.x - other.x, y = atom.y - other.y, z = atom.z - other.z, square = x * x + y * y + z * z;
            if (square < reach) {
                const float inverse = 1 / square, sixth = inverse * inverse * inverse;
                const float strength = atom.depth * other.depth * inverse * sixth * (48 * sixth - 24);
                total_x += x * strength, total_y += y * strength, total_z += z * strength;
            }
        }
        forces[3 * i] = total_x, forces[3 * i + 1] = total_y, forces[3 * i + 2] = total_z;
    }
}

void search(OUT(uint32_t) places, IN(float) table, IN(float) keys, size_t entries, size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        size_t low = 0, high = entries;
        while (low < high) {
            const size_t middle = (low + high) / 2;
            if (table[middle] < keys[i]) low = middle + 1;
            else high = middle;
        }
        places[i] = low;
    }
}

// The rest is compiled as with `-ffast-math`, which brings glibc's vector functions. The flag itself would
// make the library flush subnormal numbers for the whole process.
#pragma GCC optimize("fast-math")
#pragma omp declare simd notinbranch
float expf(float);
#pragma omp declare simd notinbranch
double exp(double);
#pragma omp declare simd notinbranch
double log(double);

void softmax(OUT(float) y, IN(float) x, size_t rows, size_t columns) {
#pragma omp parallel for
    for (size_t row = 0; row < rows; row++) {
        const float *in = x + row * columns;
        float top = in[0], sum = 0;
        for (size_t j = 0; j < columns; j++) top = fmaxf(top, in[j]);
        for (size_t j = 0; j < columns; j++) sum += expf(in[j] - top);
        const float scale = 1 / sum;
#pragma omp simd
        for (size_t j = 0; j < columns; j++) y[row * columns + j] = expf(in[j] - top) * scale;
    }
}

static inline double normal(double x) {
    const double k = 1 / (1 + 0.2316419 * fabs(x));
    const double series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    const double tail = 0.3989422804014327 * exp(-0.5 * x * x) * series;
    return x > 0 ? 1 - tail : tail;
}

void black_scholes(OUT(double) prices, IN(double) spots, IN(double) strikes, IN(double) years, double rate,
                   double volatility, size_t n) {
#pragma omp parallel for simd
    for (size_t i = 0; i < n; i++) {
        const double spread = volatility * sqrt(years[i]);
        const double upper = (log(spots[i] / strikes[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread;
        prices[i] = spots[i] * normal(upper) - strikes[i] * exp(-rate * years[i]) * normal(upper - spread);
    }
}
