// Memory and tensor-core instructions, for every active lane. native_instructions.py declares the same structures.
#include <stdint.h>
#include <string.h>

#define LANES 4096
#define POISON 0xFF
#define EACH_ACTIVE(lane, step) for (int lane = 0; lane < LANES; lane += (step)) if (active[lane])
#define TRY(call) do { int problem = (call); if (problem) return problem; } while (0)
#define INLINE static inline __attribute__((always_inline))

enum problem { NONE, UNALLOCATED, PAST_SHARED, MISALIGNED, UNKNOWN_FORM };
enum atomic { ADD_U32, ADD_S32, ADD_U64, ADD_F32, ADD_F64, MAX_S32, MAX_U32, MAX_S64 };

struct {
    uint8_t *heap, *owners;
    uint64_t base, capacity, owner;
    uint8_t *shared;
    uint64_t shared_stride, shared_bytes, threads, fault_address;
} machine;

typedef struct { void *lanes; int64_t width, offset, is_shared; } Address;
typedef struct { Address address, other; int64_t size, count, mode, widths[4]; void *registers[132]; } Operation;

static int fault(uint64_t address, int problem) { return machine.fault_address = address, problem; }

INLINE uint8_t *shared_of(int lane) {
    return machine.shared + (lane >> __builtin_ctz(machine.threads)) * machine.shared_stride;
}

// Checks one lane's access, and finds its bytes.
INLINE int locate(const Address *address, int lane, uint64_t size, uint8_t **bytes) {
    uint64_t at = address->width == 8 ? ((uint64_t *)address->lanes)[lane] : ((uint32_t *)address->lanes)[lane];
    at += address->offset;
    if (at & (size - 1)) return fault(at, MISALIGNED);
    if (address->is_shared) {
        if ((uint32_t)at + size > machine.shared_bytes) return fault(at, PAST_SHARED);
        *bytes = shared_of(lane) + (uint32_t)at;
    } else {
        uint64_t index = at - machine.base;
        // It is aligned, and allocations start on a page, so it is inside one if its last byte is.
        if (index >= machine.capacity || machine.owners[index + size - 1] != machine.owner) return fault(at, UNALLOCATED);
        *bytes = machine.heap + index;
    }
    return NONE;
}

INLINE void copy(void *target, const void *source, int64_t size) {
    switch (size) {  // so that each is one instruction
        case 1: memcpy(target, source, 1); break;
        case 2: memcpy(target, source, 2); break;
        case 4: memcpy(target, source, 4); break;
        case 8: memcpy(target, source, 8); break;
        case 16: memcpy(target, source, 16);
    }
}

// `mode` is whether a wider register extends the sign.
int load(const Operation *op, const uint8_t *active) {
    uint8_t *bytes;
    int spare = 64 - 8 * op->size;
    EACH_ACTIVE(lane, 1) {
        TRY(locate(&op->address, lane, op->size * op->count, &bytes));
        for (int i = 0; i < op->count; i++) {
            uint64_t value[2] = {0};
            copy(value, bytes + i * op->size, op->size);
            if (op->mode) value[0] = (int64_t)(value[0] << spare) >> spare;
            copy((uint8_t *)op->registers[i] + lane * op->widths[i], value, op->widths[i]);
        }
    }
    return NONE;
}

int store(const Operation *op, const uint8_t *active) {
    uint8_t *bytes;
    EACH_ACTIVE(lane, 1) {
        TRY(locate(&op->address, lane, op->size * op->count, &bytes));
        for (int i = 0; i < op->count; i++)
            copy(bytes + i * op->size, (uint8_t *)op->registers[i] + lane * op->widths[i], op->size);
    }
    return NONE;
}

// The registers are the old value and the operand.
#define UPDATE(type, result) { \
        type a = *(type *)bytes, b = ((type *)op->registers[1])[lane]; \
        *(type *)bytes = (result), ((type *)op->registers[0])[lane] = a; \
    } break

int atomic(const Operation *op, const uint8_t *active) {
    uint8_t *bytes;
    EACH_ACTIVE(lane, 1) {
        TRY(locate(&op->address, lane, op->size, &bytes));
        switch (op->mode) {
            case ADD_U32: case ADD_S32: UPDATE(uint32_t, a + b);
            case ADD_U64: UPDATE(uint64_t, a + b);
            case ADD_F32: UPDATE(float, a + b);
            case ADD_F64: UPDATE(double, a + b);
            case MAX_S32: UPDATE(int32_t, a > b ? a : b);
            case MAX_U32: UPDATE(uint32_t, a > b ? a : b);
            case MAX_S64: UPDATE(int64_t, a > b ? a : b);
        }
    }
    return NONE;
}

// An asynchronous copy spoils its target at once, and lands only when it is waited for.
#define MOST_COPIES 128
static struct {
    uint32_t started, landed, groups;
    struct { uint32_t size, group; uint8_t *targets[32], bytes[32][16]; } copies[MOST_COPIES];
} queues[LANES / 32];

void forget_copies(void) {
    for (int warp = 0; warp < LANES / 32; warp++) queues[warp].started = queues[warp].landed = queues[warp].groups = 0;
}

#define EACH_WARP(warp) for (int warp = 0; warp < LANES; warp += 32) if (memchr(active + warp, 1, 32))

// The register is how many bytes to read. The rest are zeros.
int start_copy(const Operation *op, const uint8_t *active) {
    static const uint8_t zeros[16], poison[16] = {[0 ... 15] = POISON};
    const Address to = op->address, from = op->other;
    const uint32_t size = op->size, *read = op->registers[0];
    EACH_WARP(warp) {
        __auto_type queue = &queues[warp / 32];
        if (queue->started - queue->landed == MOST_COPIES) return UNKNOWN_FORM;
        __auto_type pending = &queue->copies[queue->started++ % MOST_COPIES];
        pending->size = size, pending->group = queue->groups;
        for (int i = 0, lane = warp; i < 32; i++, lane++) {
            uint8_t *source = (uint8_t *)zeros, *target = 0;
            if (active[lane]) {
                if (read[lane] && read[lane] != size) return UNKNOWN_FORM;
                if (read[lane]) TRY(locate(&from, lane, size, &source));
                TRY(locate(&to, lane, size, &target));
                copy(pending->bytes[i], source, size), copy(target, poison, size);
            }
            pending->targets[i] = target;
        }
    }
    return NONE;
}

int commit_copies(const Operation *op, const uint8_t *active) {
    EACH_WARP(warp) queues[warp / 32].groups++;
    return NONE;
}

// All but the `count` latest groups land.
int wait_copies(const Operation *op, const uint8_t *active) {
    EACH_WARP(warp) {
        for (__auto_type queue = &queues[warp / 32]; queue->landed != queue->started; queue->landed++) {
            __auto_type pending = &queue->copies[queue->landed % MOST_COPIES];
            if (pending->group + op->count >= queue->groups) break;
            for (int i = 0; i < 32; i++) if (pending->targets[i]) copy(pending->targets[i], pending->bytes[i], pending->size);
        }
    }
    return NONE;
}

// Across a warp, one register is an 8 x 8 matrix of halves, row by row. Eight lanes give its rows' addresses.
INLINE int move_matrices(const Operation *op, const uint8_t *active, int is_store) {
    uint8_t *bytes;
    EACH_ACTIVE(warp, 32) for (int i = 0; i < op->count; i++) for (int row = 0; row < 8; row++) {
        TRY(locate(&op->address, warp + 8 * i + row, 16, &bytes));
        uint16_t *matrix = (uint16_t *)op->registers[i] + 2 * warp, *stored = (uint16_t *)bytes;
        if (!op->mode) is_store ? memcpy(stored, matrix + 8 * row, 16) : memcpy(matrix + 8 * row, stored, 16);
        else for (int j = 0; j < 8; j++) is_store ? (stored[j] = matrix[8 * j + row]) : (matrix[8 * j + row] = stored[j]);
    }
    return NONE;
}

int load_matrices(const Operation *op, const uint8_t *active) { return move_matrices(op, active, 0); }
int store_matrices(const Operation *op, const uint8_t *active) { return move_matrices(op, active, 1); }

typedef float Floats __attribute__((vector_size(32)));
typedef uint32_t Words __attribute__((vector_size(32)));
typedef uint16_t Halves __attribute__((vector_size(16), aligned(2), may_alias));

INLINE Floats widen(const void *halves) {
    Words bits = __builtin_convertvector(*(const Halves *)halves, Words), magnitude = (bits & 0x7FFF) << 13;
    Words not_finite = (Words)(magnitude >= 0x7C00 << 13) & 0x7F800000;
    return (Floats)((Words)((Floats)magnitude * 0x1p112f) | not_finite | (bits & 0x8000) << 16);
}

// Eight of B's depths for one of its columns. Even columns go first, as the sums' registers have them.
INLINE void set_column(Floats *b, int column, Floats values) {
    for (int k = 0; k < 8; k++) b[k][column / 2 + column % 2 * 4] = values[k];
}

// A warp's D = A B + C, for A of 16 x 16 and B of 16 x 8. C may be null. Each of C and D is four registers.
INLINE void multiply(Floats a[16][2], const Floats b[16], void *const *c, void *const *d, int warp) {
    for (int half = 0; half < 2; half++) {
        Floats sums[8] = {0};
        for (int k = 0; k < 16; k++)
            for (int row = 0; row < 8; row++) sums[row] += ((float *)a[8 * half + row])[k] * b[k];
        for (int odd = 0; odd < 2; odd++) {
            float products[32], *target = (float *)d[2 * half + odd] + warp;
            for (int row = 0; row < 8; row++) memcpy(products + 4 * row, (float *)&sums[row] + 4 * odd, 16);
            if (c) for (int i = 0; i < 32; i++) products[i] += ((float *)c[2 * half + odd])[warp + i];
            memcpy(target, products, sizeof products);
        }
    }
}

// The registers are D's four, A's four, B's two and C's four.
int mma(const Operation *op, const uint8_t *active) {
    Floats a[16][2], b[16];
    EACH_ACTIVE(warp, 32) {
        for (int row = 0; row < 8; row++) {
            for (int i = 0; i < 4; i++) a[i % 2 * 8 + row][i / 2] = widen((uint32_t *)op->registers[4 + i] + warp + 4 * row);
            for (int i = 0; i < 2; i++) set_column(b + 8 * i, row, widen((uint32_t *)op->registers[8 + i] + warp + 4 * row));
        }
        multiply(a, b, op->registers + 10, op->registers, warp);
    }
    return NONE;
}

// Eight depths of one row of the swizzled matrix that a descriptor names.
INLINE int described(uint64_t descriptor, int lane, int row, int half, Floats *values) {
    uint32_t width = (uint32_t[]){0, 128, 64, 32}[descriptor >> 62];
    if (!width || descriptor >> 49 & 7) return fault(descriptor, UNKNOWN_FORM);
    uint32_t at = (descriptor & 0x3FFF) * 16 + row / 8 * (descriptor >> 32 & 0x3FFF) * 16 + row % 8 * width + 16 * half;
    at ^= at >> 3 & (width - 16);
    if (at + 16 > machine.shared_bytes) return fault(at, PAST_SHARED);
    return *values = widen(shared_of(lane) + at), NONE;
}

// The registers are A's and B's descriptors, whether to keep the sums, and the sums. `count` is B's columns.
int wgmma(const Operation *op, const uint8_t *active) {
    Floats a[64][2], b[16], values;
    EACH_ACTIVE(first, 128) {
        uint64_t left = ((uint64_t *)op->registers[0])[first], right = ((uint64_t *)op->registers[1])[first];
        int keeps = ((uint8_t *)op->registers[2])[first];
        for (int i = 0; i < 128; i++) TRY(described(left, first, i / 2, i % 2, &a[i / 2][i % 2]));
        for (int column = 0; column < op->count; column += 8) {
            for (int i = 0; i < 16; i++) {
                TRY(described(right, first, column + i / 2, i % 2, &values));
                set_column(b + i % 2 * 8, i / 2, values);
            }
            void *const *sums = op->registers + 3 + column / 2;
            for (int warp = 0; warp < 4; warp++) multiply(a + 16 * warp, b, keeps ? sums : 0, sums, first + 32 * warp);
        }
    }
    return NONE;
}
