// C++ whose hot calls are all inlined, and which throws through the frames being sampled.
#include <stdexcept>

#include "program.h"

namespace audio
{

template <int Taps> struct Filter {
    [[gnu::always_inline]] void convolve() const
    {
        spin(Taps);
    }
    [[gnu::always_inline]] void operator()() const
    {
        convolve();
    }
};

class Mixer
{
  public:
    FRAME void render()
    {
        Filter<100000>()();
        throw std::range_error("clipped");
    }
};

} // namespace audio

int main()
{
    audio::Mixer mixer;
    FOR_CPU_SECONDS (0.3) {
        try {
            mixer.render();
            return EXIT_FAILURE;
        } catch (const std::range_error &) {
        }
    }
    return EXIT_SUCCESS;
}
