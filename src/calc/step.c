#include "calc/step.h"

#include "wire/record.h"

static inline double finite_or_null(double value)
{
    return isfinite(value) ? value : NAN;
}

/* It is exact for every built-in integer field, since none passes 2^53. */
static inline double read_field(const uint8_t *at, bool is_integer)
{
    union {
        double real;
        int64_t integer;
    } value;
    memcpy(&value, at, sizeof value);
    if (!is_integer)
        return value.real;
    return value.integer == WIRE_NULL_INTEGER ? NAN : (double)value.integer;
}

static double reduce(enum operation operation, struct cells cells, const uint8_t *record)
{
    double count = 0, sum = 0, squares = 0, least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < cells.count; i++) {
        double value = read_field(record + cells.offset + i * cells.stride, cells.is_integer);
        if (!isfinite(value))
            continue;
        count++;
        sum += value;
        squares += value * value;
        least = MIN(least, value);
        most = MAX(most, value);
    }
    return operation == OP_CELLS_MEAN    ? sum / count
           : operation == OP_CELLS_SUM   ? sum
           : operation == OP_CELLS_RMS   ? sqrt(squares / count)
           : operation == OP_CELLS_COUNT ? count
           : operation == OP_CELLS_MIN   ? least
                                         : most;
}

/* For operations whose C form would lose a NaN. */
static inline double unless_null(double a, double b, double result)
{
    return isunordered(a, b) ? NAN : result;
}

static inline double evaluate(const struct step *step, double a, double b, const uint8_t *record)
{
    switch (step->operation) {
    case OP_FIELD:
        return read_field(record + step->cells.offset, step->cells.is_integer);
    case OP_CELLS_MEAN:
    case OP_CELLS_SUM:
    case OP_CELLS_RMS:
    case OP_CELLS_COUNT:
    case OP_CELLS_MIN:
    case OP_CELLS_MAX:
        return reduce(step->operation, step->cells, record);
    case OP_PREVIOUS:
        return window_previous(step->window, a);
    case OP_MOVING_MEAN:
        return window_mean(step->window, a);
    case OP_MOVING_STD:
        return window_std(step->window, a);
    case OP_NEGATE:
        return -a;
    case OP_NOT:
        return unless_null(a, a, a == 0);
    case OP_ABS:
        return fabs(a);
    case OP_SQRT:
        return sqrt(a);
    case OP_EXP:
        return exp(a);
    case OP_LOG:
        return log(a);
    case OP_FLOOR:
        return floor(a);
    case OP_ISNULL:
        return isnan(a) != 0;
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_POWER:
        return b == 2 ? a * a : unless_null(a, b, pow(a, b));
    case OP_HYPOT:
        return hypot(a, b);
    case OP_ATAN2:
        return atan2(a, b);
    case OP_MIN:
        return unless_null(a, b, MIN(a, b));
    case OP_MAX:
        return unless_null(a, b, MAX(a, b));
    case OP_AND:
        return a == 0 || b == 0 ? 0 : unless_null(a, b, 1);
    case OP_OR:
        return fabs(a) > 0 || fabs(b) > 0 ? 1 : unless_null(a, b, 0);
    case OP_LESS:
        return unless_null(a, b, a < b);
    case OP_LESS_OR_EQUAL:
        return unless_null(a, b, a <= b);
    case OP_GREATER:
        return unless_null(a, b, a > b);
    case OP_GREATER_OR_EQUAL:
        return unless_null(a, b, a >= b);
    case OP_EQUAL:
        return unless_null(a, b, a == b);
    case OP_UNEQUAL:
        return unless_null(a, b, a != b);
    case OP_NUMBER:
    case OP_PLUS:
    case OP_REFERENCE:
        break;
    }
    return a;
}

void steps_run(const struct step *steps, size_t count, double *values, uint8_t *record)
{
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps[i];
        double result =
            finite_or_null(evaluate(step, values[step->left], values[step->right], record));
        values[step->result] = result;
        if (step->destination)
            memcpy(record + step->destination, &result, sizeof result);
    }
}
