/* libuv closes descriptors by a raw system call, which ThreadSanitizer does not see; it would then
 * take each reuse of the number for a race. This turns that call into one that it sees. */
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) long syscall(long number, ...)
{
    void *symbol = dlsym(RTLD_NEXT, "syscall");
    long (*real)(long, ...), a[6];
    va_list arguments;

    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_close)
        return close((int)a[0]);
    memcpy(&real, &symbol, sizeof real);
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
