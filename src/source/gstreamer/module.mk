gstreamer_PACKAGES := gstreamer-app-1.0 gstreamer-video-1.0
