// A stand-in for the Neuron Runtime, with the functions that Cultivar calls. It interprets what
// nki_stand_in.py writes for a NEFF, and its clock is a count of the work.
//
// Files beside it describe the host. `core0`, `core1`, ... are its cores, and a process locks the
// one that it takes. If there is a file `status`, each execution ends with the number in it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#pragma GCC visibility push(default)

enum { kSuccess, kFailure, kInvalid, kNotEnoughCores = 9, kUninitialised = 13, kBadInput = 1002 };
enum { kInput, kOutput, kScratch };
enum { kCopy, kAdd, kMultiply, kRsqrt, kSum, kFill, kHang };
enum { kMostPorts = 16 };

typedef struct {
  char name[256];
  int usage;
  size_t size;
  int dtype;
  uint32_t* shape;
  uint32_t ndim;
} Info;

typedef struct {
  long buffer, offset, row_step, column_step;
} View;

typedef struct {
  int code;
  long rows, columns;
  float value;
  View to, a, b;
} Instruction;

typedef struct {
  long buffer_count, instruction_count;
  Info* buffers;
  Instruction* instructions;
} Model;

typedef struct {
  char* data;
  size_t size;
  int owns;
} Tensor;

typedef struct {
  int count;
  char names[kMostPorts][256];
  Tensor* tensors[kMostPorts];
} Set;

static int core = -1;
static int tracing;
static long clock_ns = 1000000;
static long unfetched_ns;

static int open_beside(const char* name, int number) {
  Dl_info self;
  dladdr((void*)open_beside, &self);
  char path[4096];
  const int folder = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
  snprintf(path, sizeof path, number < 0 ? "%.*s/%s" : "%.*s/%s%d", folder, self.dli_fname, name,
           number);
  return open(path, O_RDONLY);
}

static int number_in(const char* variable, int otherwise) {
  return getenv(variable) ? atoi(getenv(variable)) : otherwise;
}

int nrt_get_total_vnc_count(uint32_t* count) {
  *count = 0;
  for (int file; (file = open_beside("core", (int)*count)) >= 0; close(file)) ++*count;
  *count /= number_in("NEURON_LOGICAL_NC_CONFIG", 2);
  return kSuccess;
}

int nrt_get_version(uint64_t* version, size_t size) {
  memset(version, 0, size);
  version[0] = 2;
  return size == 224 ? kSuccess : kInvalid;
}

int nrt_init(int framework, const char* version, const char* layer_version) {
  if (framework != 1 || !version || !layer_version) return kInvalid;
  const int file = open_beside("core", number_in("NEURON_RT_VISIBLE_CORES", -1));
  if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0) {
    core = file;
    return kSuccess;
  }
  close(file);
  fputs("NRT:nrt_allocate_neuron_cores NeuronCore(s) not available\n", stderr);
  return kFailure;
}

void nrt_close(void) { close(core); }

int nrt_load(const void* neff, size_t size, int32_t vnc, int32_t vnc_count, Model** loaded) {
  if (core < 0) return kUninitialised;
  FILE* text = fmemopen((void*)neff, size, "r");
  Model* model = calloc(1, sizeof *model);
  int cores = 0;
  if (vnc != 0 || vnc_count != -1 ||
      fscanf(text, "NEFF %d %ld %ld", &cores, &model->buffer_count, &model->instruction_count) != 3)
    return kInvalid;
  if (cores != number_in("NEURON_LOGICAL_NC_CONFIG", 2)) return kNotEnoughCores;
  model->buffers = calloc(model->buffer_count, sizeof(Info));
  model->instructions = calloc(model->instruction_count, sizeof(Instruction));
  for (Info* each = model->buffers; each < model->buffers + model->buffer_count; ++each) {
    if (fscanf(text, "%255s %d %zu", each->name, &each->usage, &each->size) != 3) return kInvalid;
  }
  for (long i = 0; i < model->instruction_count; ++i) {
    Instruction* each = &model->instructions[i];
    if (fscanf(text, "%d %ld %ld %f", &each->code, &each->rows, &each->columns, &each->value) != 4)
      return kInvalid;
    View* views[] = {&each->to, &each->a, &each->b};
    for (int j = 0; j < 3; ++j) {
      if (fscanf(text, "%ld %ld %ld %ld", &views[j]->buffer, &views[j]->offset, &views[j]->row_step,
                 &views[j]->column_step) != 4)
        return kInvalid;
    }
  }
  fclose(text);
  *loaded = model;
  return kSuccess;
}

int nrt_unload(Model* model) {
  free(model->buffers);
  free(model->instructions);
  free(model);
  return kSuccess;
}

// The real one promises no order, so this lists them backwards.
int nrt_get_model_tensor_info(Model* model, uint64_t** array) {
  *array = calloc(1, sizeof(uint64_t) + kMostPorts * sizeof(Info));
  for (long i = model->buffer_count; i-- > 0;) {
    if (model->buffers[i].usage != kScratch) ((Info*)(*array + 1))[(**array)++] = model->buffers[i];
  }
  return kSuccess;
}

int nrt_free_model_tensor_info(void* array) {
  free(array);
  return kSuccess;
}

int nrt_tensor_allocate(int placement, int vnc, size_t size, const char* name, Tensor** tensor) {
  if (core < 0) return kUninitialised;
  *tensor = malloc(sizeof(Tensor));
  **tensor = (Tensor){calloc(1, size), size, 1};
  return placement == 0 && vnc == 0 && name ? kSuccess : kInvalid;
}

int nrt_tensor_allocate_slice(Tensor* whole, size_t offset, size_t size, const char* name,
                              Tensor** slice) {
  *slice = malloc(sizeof(Tensor));
  **slice = (Tensor){whole->data + offset, size, 0};
  return offset + size <= whole->size && name ? kSuccess : kInvalid;
}

void nrt_tensor_free(Tensor** tensor) {
  if ((*tensor)->owns) free((*tensor)->data);
  free(*tensor);
  *tensor = NULL;
}

int nrt_tensor_write(Tensor* tensor, const void* from, size_t offset, size_t size) {
  if (offset + size > tensor->size) return kInvalid;
  memcpy(tensor->data + offset, from, size);
  return kSuccess;
}

int nrt_tensor_read(Tensor* tensor, void* to, size_t offset, size_t size) {
  if (offset + size > tensor->size) return kInvalid;
  memcpy(to, tensor->data + offset, size);
  return kSuccess;
}

int nrt_allocate_tensor_set(Set** set) {
  *set = calloc(1, sizeof(Set));
  return kSuccess;
}

void nrt_destroy_tensor_set(Set** set) {
  free(*set);
  *set = NULL;
}

int nrt_add_tensor_to_tensor_set(Set* set, const char* name, Tensor* tensor) {
  snprintf(set->names[set->count], sizeof set->names[0], "%s", name);
  set->tensors[set->count++] = tensor;
  return kSuccess;
}

static float* memory_for(const Info* buffer, const Set* inputs, const Set* outputs) {
  if (buffer->usage == kScratch) return calloc(1, buffer->size);
  const Set* set = buffer->usage == kInput ? inputs : outputs;
  for (int i = 0; i < set->count; ++i) {
    if (strcmp(set->names[i], buffer->name) == 0 && set->tensors[i]->size == buffer->size)
      return (float*)set->tensors[i]->data;
  }
  return NULL;
}

static void perform(const Instruction* step, float** memory) {
  while (step->code == kHang) pause();
  for (long row = 0; row < step->rows; ++row) {
    float* to = memory[step->to.buffer] + step->to.offset + row * step->to.row_step;
    const float* a = memory[step->a.buffer] + step->a.offset + row * step->a.row_step;
    const float* b = memory[step->b.buffer] + step->b.offset + row * step->b.row_step;
    double sum = 0;
    for (long column = 0; column < step->columns; ++column) {
      const float x = a[column * step->a.column_step];
      const float y = b[column * step->b.column_step];
      to[column * step->to.column_step] = step->code == kCopy       ? x
                                          : step->code == kAdd      ? x + y
                                          : step->code == kMultiply ? x * y
                                          : step->code == kRsqrt    ? 1 / sqrtf(x)
                                          : step->code == kSum      ? (float)(sum += x)
                                                                    : step->value;
    }
  }
}

int nrt_execute(Model* model, const Set* inputs, Set* outputs) {
  char status[16] = "";
  const int file = open_beside("status", -1);
  if (file >= 0) return read(file, status, sizeof status - 1) > 0 ? atoi(status) : kFailure;

  float** memory = calloc(model->buffer_count, sizeof(float*));
  for (long i = 0; i < model->buffer_count; ++i) {
    if (!(memory[i] = memory_for(&model->buffers[i], inputs, outputs))) return kBadInput;
  }
  // An instruction takes as long on one partition as on all.
  unfetched_ns = 2000;
  for (long i = 0; i < model->instruction_count; ++i) {
    perform(&model->instructions[i], memory);
    unfetched_ns += 100 + model->instructions[i].columns;
  }
  for (long i = 0; i < model->buffer_count; ++i) {
    if (model->buffers[i].usage == kScratch) free(memory[i]);
  }
  free(memory);
  return kSuccess;
}

int nrt_sys_trace_config_allocate(void** options) {
  *options = malloc(1);
  return kSuccess;
}

void nrt_sys_trace_config_free(void* options) { free(options); }

int nrt_sys_trace_start(void* options) {
  tracing = core >= 0 && options;
  return tracing ? kSuccess : kUninitialised;
}

int nrt_sys_trace_fetch_events(char** buffer, size_t* size, const void* options) {
  if (!tracing || options) return kInvalid;
  const char* events =
      "{\"events\": [{\"event_type\": \"nrt_execute\", \"phase\": \"start\", \"tracking_id\": 6},"
      "{\"event_type\": \"nc_exec_running\", \"phase\": \"start\", \"tracking_id\": 7,"
      " \"data\": {\"nc_timestamp_ns\": %ld}},"
      "{\"event_type\": \"nc_exec_running\", \"phase\": \"stop\", \"tracking_id\": 7,"
      " \"data\": {\"nc_timestamp_ns\": %ld}}]}";
  *size = asprintf(buffer, unfetched_ns ? events : "{\"events\": []}", clock_ns,
                   clock_ns + unfetched_ns);
  clock_ns += unfetched_ns;
  unfetched_ns = 0;
  return kSuccess;
}

void nrt_sys_trace_buffer_free(char* buffer) { free(buffer); }
