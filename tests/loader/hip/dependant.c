/* A program that is never cut. It launches a kernel of libplain.so by itself, and drops the error.
 */
struct dim3 {
    unsigned x, y, z;
};

int hipLaunchKernel(const void *, struct dim3, struct dim3, void **, unsigned long, void *);
int hipDeviceSynchronize(void);
extern const void *const kernel __asm__("_Z5firstPf");

int main(void)
{
    struct dim3 one = {1, 1, 1};
    void *nothing = 0, *arguments[] = {&nothing};

    hipLaunchKernel(&kernel, one, one, arguments, 0, 0);
    hipDeviceSynchronize();
    return 0;
}
