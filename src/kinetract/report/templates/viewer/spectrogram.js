// A wideband spectrogram, computed for the visible interval at the resolution of the screen.

const FFT_SIZE = 512, WINDOW_SECONDS = 0.008, MAX_FREQUENCY = 8000, DYNAMIC_RANGE_DB = 55, PRE_EMPHASIS = 0.97;
const MAX_WINDOWS_PER_COLUMN = 3, REFERENCE_WINDOW_COUNT = 500;
const COSINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, index) => Math.cos(2 * Math.PI * index / FFT_SIZE));
const SINES = COSINES.map((_, index) => -Math.sin(2 * Math.PI * index / FFT_SIZE));
const BIT_REVERSAL = new Uint16Array(FFT_SIZE);
for (let index = 1; index < FFT_SIZE; index++) BIT_REVERSAL[index] = (BIT_REVERSAL[index >> 1] >> 1) | (index & 1) * FFT_SIZE / 2;

// Compute the radix-2 FFT in place, from input in bit-reversed order.
function computeFft(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const angleIndex = offset * FFT_SIZE / (2 * half) | 0, cosine = COSINES[angleIndex], sine = SINES[angleIndex];
      for (let even = offset; even < FFT_SIZE; even += 2 * half) {
        const odd = even + half;
        const realProduct = real[odd] * cosine - imaginary[odd] * sine, imaginaryProduct = real[odd] * sine + imaginary[odd] * cosine;
        real[odd] = real[even] - realProduct;
        imaginary[odd] = imaginary[even] - imaginaryProduct;
        real[even] += realProduct;
        imaginary[even] += imaginaryProduct;
      }
    }
  }
}

class Spectrogram {
  real = new Float32Array(FFT_SIZE);
  imaginary = new Float32Array(FFT_SIZE);

  constructor({ samples, rate }) {
    Object.assign(this, { samples, rate });
    const windowSize = Math.round(WINDOW_SECONDS * rate);
    this.window = Float32Array.from({ length: windowSize }, (_, index) => Math.sin(Math.PI * (index + 0.5) / windowSize) ** 2);
    this.binCount = Math.min(Math.ceil(MAX_FREQUENCY / rate * FFT_SIZE), FFT_SIZE / 2);
    this.maxFrequency = this.binCount * rate / FFT_SIZE;
    // One reference level for the whole recording keeps the gray scale constant while zooming.
    const peaks = Float32Array.from({ length: REFERENCE_WINDOW_COUNT }, (_, index) => {
      const power = new Float32Array(this.binCount);
      this.addPowerSpectrum(power, (index + 0.5) / REFERENCE_WINDOW_COUNT * samples.length / rate);
      return Math.max(...power);
    });
    this.referencePower = Math.max(peaks.sort()[Math.floor(0.99 * REFERENCE_WINDOW_COUNT)], 1);
  }

  addPowerSpectrum(power, time) {
    const { samples, window, real, imaginary } = this, start = Math.round(time * this.rate - window.length / 2);
    if (start < 1 || start + window.length > samples.length) return;
    real.fill(0);
    imaginary.fill(0);
    for (let index = 0; index < window.length; index++) {
      real[BIT_REVERSAL[index]] = window[index] * (samples[start + index] - PRE_EMPHASIS * samples[start + index - 1]);
    }
    computeFft(real, imaginary);
    for (let bin = 0; bin < power.length; bin++) power[bin] += real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
  }

  // Return a canvas with `columnCount` columns from `start` to `end` (s), and one row per frequency bin.
  renderImage(start, end, columnCount) {
    const key = [start, end, columnCount].join();
    if (key === this.cacheKey) return this.canvas;
    const { binCount } = this, image = new ImageData(columnCount, binCount), power = new Float32Array(binCount);
    const pixels = image.data.fill(255), step = (end - start) / columnCount;
    const windowCount = clamp(Math.ceil(2 * step / WINDOW_SECONDS), 1, MAX_WINDOWS_PER_COLUMN);
    for (let column = 0; column < columnCount; column++) {
      power.fill(0);
      for (let index = 0; index < windowCount; index++) this.addPowerSpectrum(power, start + step * (column + (index + 0.5) / windowCount));
      for (let bin = 0; bin < binCount; bin++) {
        const decibels = 10 * Math.log10(power[bin] / windowCount / this.referencePower), offset = 4 * ((binCount - 1 - bin) * columnCount + column);
        pixels[offset] = pixels[offset + 1] = pixels[offset + 2] = -255 * decibels / DYNAMIC_RANGE_DB;
      }
    }
    this.cacheKey = key;
    this.canvas = Object.assign(document.createElement("canvas"), { width: columnCount, height: binCount });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    return this.canvas;
  }
}
