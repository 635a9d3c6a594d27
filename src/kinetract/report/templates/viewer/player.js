// Playback. With audio, the audio element is the clock, so that the picture cannot drift from the sound.

const UNTIMED_FRAMES_PER_SECOND = 10, WAV_HEADER_SIZE = 44;

// Encode `start` to `end` (s) as a WAV file, with silence outside the audio.
function encodeWav({ samples, rate }, start, end) {
  const first = Math.round(start * rate), excerpt = new Int16Array(Math.max(Math.round(end * rate) - first, 1));
  const source = samples.subarray(Math.max(first, 0), Math.max(first + excerpt.length, 0));
  if (source.length) excerpt.set(source, Math.max(-first, 0));
  const size = excerpt.byteLength, pcmMono = 1 | 1 << 16, blockSizeAndBits = 2 | 16 << 16;
  return new Blob([
    "RIFF", Uint32Array.of(WAV_HEADER_SIZE - 8 + size), "WAVEfmt ", Uint32Array.of(16, pcmMono, rate, 2 * rate, blockSizeAndBits),
    "data", Uint32Array.of(size), excerpt,
  ], { type: "audio/wav" });
}

class Player {
  audio = null;
  isPlaying = false;

  play(clip, start, end, speed) {
    this.stop();
    Object.assign(this, { start, end, isPlaying: true, startTimestamp: performance.now() });
    this.speed = speed * (clip.hasTimes ? 1 : UNTIMED_FRAMES_PER_SECOND);
    if (!clip.audio) return;
    // An excerpt ends on the exact sample, which pausing at a timer would not.
    const audio = this.audio = new Audio(URL.createObjectURL(encodeWav(clip.audio, start, end)));
    audio.defaultPlaybackRate = audio.playbackRate = speed;
    // Without an output device, playback continues on the system clock.
    audio.onerror = () => this.audio === audio && this.releaseAudio();
    audio.play().catch(audio.onerror);
  }

  getTime() {
    if (this.audio) return this.audio.ended ? this.end : this.start + this.audio.currentTime;
    return Math.min(this.start + (performance.now() - this.startTimestamp) / 1000 * this.speed, this.end);
  }

  stop() {
    this.isPlaying = false;
    this.releaseAudio();
  }

  releaseAudio() {
    if (!this.audio) return;
    this.audio.pause();
    URL.revokeObjectURL(this.audio.src);
    this.audio = null;
  }
}
