// Calling a kernel as the driver does: each argument is bytes, read as whatever type it has there.
#pragma once

// How many of a parameter's first words may be pointers.
template <class T> constexpr size_t sim_words = std::is_arithmetic_v<T> ? 0 : sizeof(T) / 8;
template <class T> constexpr size_t sim_words<complex<T>> = 0;
template <class T, auto... Rest> constexpr size_t sim_words<CArray<T, Rest...>> = 1;
template <auto... Rest> constexpr size_t sim_words<CIndexer<Rest...>> = 0;

template <class Kernel> struct sim_launcher;
template <class... A> struct sim_launcher<void (*)(A...)> {
    void (*kernel)(A...);
    char **args;

    template <size_t... N> static auto thread(std::index_sequence<N...>) {
        return [](void *context) {
            sim_launcher *self = (sim_launcher *)context;
            self->kernel(*(A *)self->args[N]...);
        };
    }

    static int launch(void (*kernel)(A...), const unsigned *sizes, char **args, int device) {
        const size_t words[] = {sim_words<A>..., 0};
        for (size_t n = 0; n < sizeof...(A); n++)
            if (int owner = sim_foreign(args[n], words[n], device); owner != SIM_ALL_IS_WELL)
                return owner;
        sim_launcher self{kernel, args};
        sim_run(thread(std::index_sequence_for<A...>()), &self, sizes);
        return SIM_ALL_IS_WELL;
    }
};
