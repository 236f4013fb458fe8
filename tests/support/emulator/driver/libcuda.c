// The entry point that cuda-bindings looks for. It hands every lookup to `entry.py`, in the process's own Python.
#include <stdint.h>

int PyGILState_Ensure(void), PyRun_SimpleStringFlags(const char *, void *);
void PyGILState_Release(int);

void *(*look_up)(const char *name);  // set by entry.py

int do_nothing(void) { return 0; }

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
    if (!look_up) {
        int state = PyGILState_Ensure();
        PyRun_SimpleStringFlags("__import__('support.emulator.driver.entry')", 0);
        PyGILState_Release(state);
    }
    if (!look_up) return 3;  // CUDA_ERROR_NOT_INITIALIZED
    *function = look_up(name);
    if (found) *found = 0;
    return 0;
}
