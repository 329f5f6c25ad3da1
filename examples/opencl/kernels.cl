// The plug-in's kernels, one item for each element or row of a result. T is float or long.
// kernels.cc puts the function `compute` before this text.

typedef struct {
  long rank;
  long sizes[8];
} Shape;

typedef struct {
  long offset;
  long strides[8];
  long integer;
  float real;
  int dtype;
} Layout;

// As WherryDtype numbers them.
enum { kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat32 = 8 };

// A pointer cannot lie in a struct, so a tensor is two arguments.
#define TENSOR(type, name) global type *name, Layout name##_layout
#define AT(name, index) name[name##_layout.offset + (index)]

// The last group has items to spare.
#define ITEM(name)                    \
  const long name = get_global_id(0); \
  if (name >= count) return

// How far from the first element the one at a row-major position lies.
long locate(long position, const Shape* shape, const Layout* layout) {
  long distance = 0;
  for (long axis = shape->rank - 1; axis >= 0; --axis) {
    distance += position % shape->sizes[axis] * layout->strides[axis];
    position /= shape->sizes[axis];
  }
  return distance;
}

T load(global const void* data, const Layout* layout, long distance) {
  const long at = layout->offset + distance;
  switch (layout->dtype) {
    case kBool:
    case kUInt8: return ((global const uchar*)data)[at];
    case kInt8: return ((global const char*)data)[at];
    case kInt16: return ((global const short*)data)[at];
    case kInt32: return ((global const int*)data)[at];
    case kInt64: return ((global const long*)data)[at];
    case kFloat32: return ((global const float*)data)[at];
  }
#ifdef FLOATING
  return layout->real;
#else
  return layout->integer;
#endif
}

void store(global void* data, const Layout* layout, long distance, T value) {
  const long at = layout->offset + distance;
  switch (layout->dtype) {
    case kBool: ((global uchar*)data)[at] = value != 0; break;
    case kUInt8:
    case kInt8: ((global uchar*)data)[at] = (long)value; break;
    case kInt16: ((global ushort*)data)[at] = (long)value; break;
    case kInt32: ((global uint*)data)[at] = (long)value; break;
    case kInt64: ((global long*)data)[at] = (long)value; break;
    case kFloat32: ((global float*)data)[at] = value; break;
  }
}

kernel void elementwise(long count, int formula, Shape shape, TENSOR(void, a), TENSOR(void, b),
                        TENSOR(void, c), TENSOR(void, result)) {
  ITEM(item);
  const T value = compute(formula, load(a, &a_layout, locate(item, &shape, &a_layout)),
                          load(b, &b_layout, locate(item, &shape, &b_layout)),
                          load(c, &c_layout, locate(item, &shape, &c_layout)));
  store(result, &result_layout, locate(item, &shape, &result_layout), value);
}

// Pairwise: after n terms there is a partial sum for each bit that is set in n.
kernel void find_sum(long count, Shape kept, Shape reduced, long length, TENSOR(void, x),
                     TENSOR(void, result)) {
  ITEM(item);
  const long start = locate(item, &kept, &x_layout);
  T partials[64];
  int depth = 0;
  for (long term = 0; term < length; ++term) {
    T total = load(x, &x_layout, start + locate(term, &reduced, &x_layout));
    for (long bits = term; bits & 1; bits >>= 1) total += partials[--depth];
    partials[depth++] = total;
  }
  T total = 0;
  while (depth > 0) total += partials[--depth];
  store(result, &result_layout, item, total);
}

kernel void find_max(long count, Shape kept, Shape reduced, long length, TENSOR(void, x),
                     TENSOR(void, result)) {
  ITEM(item);
  const long start = locate(item, &kept, &x_layout);
  T most = load(x, &x_layout, start);
  for (long term = 1; term < length; ++term) {
    const T value = load(x, &x_layout, start + locate(term, &reduced, &x_layout));
    if (value > most || value != value) most = value;
  }
  store(result, &result_layout, item, most);
}

#ifdef FLOATING

kernel void matmul(long count, Shape shape, long depth, long a_step, long b_step, TENSOR(float, a),
                   TENSOR(float, b), TENSOR(void, bias), TENSOR(float, result)) {
  ITEM(item);
  const long row = locate(item, &shape, &a_layout);
  const long column = locate(item, &shape, &b_layout);
  float total = 0;
  for (long k = 0; k < depth; ++k) total += AT(a, row + k * a_step) * AT(b, column + k * b_step);
  AT(result, item) = total + load(bias, &bias_layout, locate(item, &shape, &bias_layout));
}

kernel void cross_entropy(long count, long classes, long ignored, TENSOR(float, logits),
                          TENSOR(long, targets), TENSOR(float, losses), TENSOR(float, normalisers)) {
  ITEM(row);
  global const float* const scores = &AT(logits, row * classes);
  float most = -INFINITY;
  for (long at = 0; at < classes; ++at) most = fmax(most, scores[at]);
  float total = 0;
  for (long at = 0; at < classes; ++at) total += exp(scores[at] - most);
  const long target = AT(targets, row);
  AT(normalisers, 2 * row) = most;
  AT(normalisers, 2 * row + 1) = log(total);
  AT(losses, row) = target == ignored ? 0 : log(total) - (scores[target] - most);
}

kernel void cross_entropy_backward(long count, long classes, long ignored, TENSOR(float, grad),
                                   TENSOR(float, logits), TENSOR(long, targets),
                                   TENSOR(float, normalisers), TENSOR(float, result)) {
  ITEM(item);
  const long row = item / classes;
  const long target = AT(targets, row);
  const float chance = exp(AT(logits, item) - AT(normalisers, 2 * row) - AT(normalisers, 2 * row + 1));
  const float weight = target == ignored ? 0 : AT(grad, row * grad_layout.strides[0]);
  AT(result, item) = weight * (chance - (item % classes == target));
}

// A decay of zero is off, even for an infinite parameter.
float decayed(float grad, float decay, float parameter) {
  return decay != 0 ? grad + parameter * decay : grad;
}

typedef struct {
  float lr, grad_scale, weight_decay, momentum, grad_weight, nesterov;
} SgdSettings;

kernel void sgd_update(long count, SgdSettings s, TENSOR(float, grads), TENSOR(float, parameters),
                       TENSOR(float, velocities)) {
  ITEM(item);
  float step = decayed(AT(grads, item) * s.grad_scale, s.weight_decay, AT(parameters, item));
  if (velocities_layout.dtype == kFloat32) {
    const float velocity = AT(velocities, item) * s.momentum + step * s.grad_weight;
    AT(velocities, item) = velocity;
    step = s.nesterov != 0 ? step + velocity * s.momentum : velocity;
  }
  AT(parameters, item) -= step * s.lr;
}

typedef struct {
  float grad_scale, weight_decay, shrink, beta1, grad_weight, beta2, square_weight, eps;
  float step_size, root_correction;
} AdamSettings;

kernel void adam_update(long count, AdamSettings s, TENSOR(float, grads), TENSOR(float, parameters),
                        TENSOR(float, means), TENSOR(float, squares), TENSOR(float, largest)) {
  ITEM(item);
  const float grad = decayed(AT(grads, item) * s.grad_scale, s.weight_decay, AT(parameters, item));
  const float mean = AT(means, item) * s.beta1 + grad * s.grad_weight;
  float square = AT(squares, item) * s.beta2 + grad * s.square_weight * grad;
  AT(means, item) = mean;
  AT(squares, item) = square;
  if (largest_layout.dtype == kFloat32) {
    if (AT(largest, item) > square) square = AT(largest, item);
    AT(largest, item) = square;
  }
  const float root = sqrt(square) * s.root_correction + s.eps;
  AT(parameters, item) = AT(parameters, item) * s.shrink - mean * s.step_size / root;
}

#endif
